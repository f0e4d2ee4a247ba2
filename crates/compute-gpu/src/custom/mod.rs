//! Kernels that a user writes.

mod launch;

use std::fmt;

use compute_core::{Device, Error, Result};
pub(crate) use launch::UserLaunch;
pub use launch::{KernelLaunch, KernelTensor};

use crate::cache::Unit;
use crate::driver::Handle;
use crate::plan::PRELUDE;
use crate::runtime::{Runtime, UserModule};

/// The source of your own kernels, in HIP or CUDA C++ with no `#include`.
///
/// What keeps to the subset that the two share runs on both vendors' cards. `WAVE_SIZE` is always
/// defined as the lanes of a wave.
///
/// ```
/// use compute_core::{Buffer, Result};
/// use compute_gpu::KernelSource;
///
/// const AXPY: &str = r#"
///     extern "C" __global__ void axpy(float a, const float *x, float *y, u64 n) {
///         u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n) y[i] += a * x[i];
///     }"#;
///
/// fn axpy(a: f32, x: &Buffer, y: &Buffer) -> Result<()> {
///     let kernel = KernelSource::new("axpy", AXPY).with_prelude().compile(y.device(), "axpy")?;
///     let n = x.size().min(y.size()) / size_of::<f32>();
///     let launch = kernel.launch([n.div_ceil(256), 1, 1], [256, 1, 1]);
///     // SAFETY: the arguments are those of `axpy`, which touches `n` elements of each buffer.
///     unsafe { launch.value(a).input(x).output(y).value(n as u64).run() }
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KernelSource {
    name: String,
    text: String,
    prelude: bool,
    defines: Vec<(String, String)>,
}

impl KernelSource {
    /// The source `text`. Errors and traces call it `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
            prelude: false,
            defines: Vec::new(),
        }
    }

    /// Puts the library's prelude first: short integer types, `f16` and `bf16` with `widen` and
    /// `narrow`, 16-byte vectors, and shuffles and reductions for any wave size and either vendor.
    ///
    /// Only the names that the manual's page on the runtime lists are stable. The prelude's other
    /// names may go, and any that it gains will start with `compute_` or `COMPUTE_`.
    pub fn with_prelude(mut self) -> Self {
        self.prelude = true;
        self
    }

    /// Defines a macro.
    pub fn define(mut self, name: impl Into<String>, value: impl fmt::Display) -> Self {
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// The `extern "C" __global__` function named `entry`, compiled for `device`.
    ///
    /// The source is compiled once for all its functions, and cached in memory and on disk. A
    /// repeated call still hashes it, so keep the kernel.
    ///
    /// # Errors
    /// [`Error::Compile`] with the compiler's log; [`Error::InvalidArgument`] if there is no such
    /// function, or a name or text is malformed; [`Error::Unsupported`] if the device is not a GPU.
    pub fn compile(&self, device: &Device, entry: &str) -> Result<Kernel> {
        let runtime = Runtime::of(device, "a custom kernel")?;
        let (module, function) = runtime.user_function(&self.unit(runtime.wave_size())?, entry)?;
        let (device, entry) = (device.clone(), entry.into());
        Ok(Kernel {
            device,
            entry,
            runtime,
            module,
            function,
        })
    }

    fn unit(&self, wave_size: u32) -> Result<Unit> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        // Compilers make file names of it.
        if self.name.len() > 128
            || !self.name.starts_with(is_word)
            || !self.name.chars().all(|c| is_word(c) || "-.".contains(c))
        {
            let name = &self.name;
            return Err(invalid(format!(
                "the name {name:?} must be up to 128 letters, digits and `_`, with `-` or `.` after the first"
            )));
        }
        if let Some(offset) = self.text.find('\0') {
            return Err(invalid(format!("the source has a NUL at byte {offset}")));
        }
        let mut source = if self.prelude { PRELUDE } else { "" }.to_owned();
        for (name, value) in &self.defines {
            if name.is_empty() || !name.chars().all(is_word) || value.contains(['\0', '\n']) {
                return Err(invalid(format!(
                    "{name:?} = {value:?} must be an identifier and one line"
                )));
            }
            source += &format!("#define {name} {value}\n");
        }
        // The compiler's log then counts lines as the user does.
        source += "#line 1\n";
        Ok(Unit {
            name: self.name.clone(),
            source: source + &self.text,
            options: vec![format!("-DWAVE_SIZE={wave_size}")],
        })
    }
}

/// A function of a [`KernelSource`], loaded on one device. Any thread may launch it.
#[derive(Clone)]
pub struct Kernel {
    device: Device,
    entry: String,
    runtime: &'static Runtime,
    module: UserModule,
    function: Handle,
}

impl Kernel {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Starts to describe a launch of `grid` blocks of `block` threads, each along x, y and z.
    pub fn launch(&self, grid: [usize; 3], block: [usize; 3]) -> KernelLaunch<'_> {
        KernelLaunch::new(self, grid, block)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.entry, self.device)
    }
}

fn invalid(detail: String) -> Error {
    Error::InvalidArgument {
        op: "kernel",
        detail,
    }
}
