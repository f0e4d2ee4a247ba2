//! The Rust contestants of `bench.py`, behind a C interface.

mod ours;
mod peers;

use std::error::Error;
use std::ffi::{CStr, c_char};
use std::slice;
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const EPS: f32 = 1e-5;

/// One op on f32 data, as `bench.py` lays it out.
#[repr(C)]
pub struct Request {
    library: *const c_char,
    op: *const c_char,
    m: usize,
    k: usize,
    n: usize,
    transposed: bool,
    a: *const f32,
    b: *const f32,
    y: *mut f32,
    seconds: f64,
}

#[derive(Clone, Copy)]
enum Kind {
    GeluErf,
    GeluTanh,
    LayerNorm,
    Softmax,
    Matmul,
}

/// `a` is m x k and the result is m x n. For a matmul `b` is k x n, or its transpose; for the
/// others k = n, and `b` is a weight followed by a bias.
#[derive(Clone, Copy)]
struct Case<'a> {
    kind: Kind,
    m: usize,
    k: usize,
    n: usize,
    transposed: bool,
    a: &'a [f32],
    b: &'a [f32],
    seconds: f64,
}

impl Case<'_> {
    /// The strides of `b` between rows and between columns.
    fn b_strides(&self) -> (isize, isize) {
        if self.transposed {
            (1, self.k as isize)
        } else {
            (self.n as isize, 1)
        }
    }

    /// The shortest of as many runs as fit in the time allowed, and of two at least.
    fn best_of(&self, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
        let (start, mut best, mut runs) = (Instant::now(), f64::INFINITY, 0);
        while runs < 2 || start.elapsed().as_secs_f64() < self.seconds {
            let before = Instant::now();
            run()?;
            best = best.min(before.elapsed().as_secs_f64());
            runs += 1;
        }
        Ok(best)
    }
}

/// Returns the best time in seconds, or prints why it could not and returns NaN.
///
/// # Safety
/// The names are C strings, and the arrays have the sizes that [`Case`] gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn best_time(request: &Request) -> f64 {
    // SAFETY: the caller's promise is passed on.
    unsafe { run(request) }.unwrap_or_else(|error| {
        eprintln!("{error}");
        f64::NAN
    })
}

unsafe fn run(request: &Request) -> Result<f64> {
    let &Request {
        m,
        k,
        n,
        transposed,
        seconds,
        ..
    } = request;
    // SAFETY: the caller vouches for the names.
    let [library, op] = [request.library, request.op].map(|name| unsafe { CStr::from_ptr(name) });
    let (kind, b_rows) = match op.to_str()? {
        "gelu_erf" => (Kind::GeluErf, 2),
        "gelu_tanh" => (Kind::GeluTanh, 2),
        "layer_norm" => (Kind::LayerNorm, 2),
        "softmax" => (Kind::Softmax, 2),
        "matmul" => (Kind::Matmul, k),
        other => return Err(format!("there is no op {other}").into()),
    };
    // SAFETY: the caller vouches for the arrays.
    let (a, b, y) = unsafe {
        (
            slice::from_raw_parts(request.a, m * k),
            slice::from_raw_parts(request.b, b_rows * n),
            slice::from_raw_parts_mut(request.y, m * n),
        )
    };
    let case = Case {
        kind,
        m,
        k,
        n,
        transposed,
        a,
        b,
        seconds,
    };
    // On a thread of the pool, the peers that use rayon pay nothing to hand their work to it.
    match library.to_str()? {
        "compute" => ours::time(case, y),
        "matrixmultiply" => peers::matrixmultiply(case, y),
        "gemm" => rayon::scope(|_| peers::gemm(case, y)),
        "rten" => rayon::scope(|_| peers::rten(case, y)),
        "candle" => rayon::scope(|_| peers::candle(case, y)),
        other => Err(format!("there is no library {other}").into()),
    }
}
