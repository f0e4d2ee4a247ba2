//! The matrix product. Threads take *tiles*, rectangles of the output, and share nothing else.
//! Only a small output with a long k is cut along k too.
//!
//! The kernels' words:
//! - the *depth* is the inner dimension, k;
//! - a matrix is *native* if it is f32 or f64 with dense rows, so that a kernel can use it where it lies;
//! - a *block* is a rectangle of an operand that fits a cache;
//! - to *pack* a block is to copy it, widened, into *panels*, each a few columns wide and row-major;
//! - a *register tile* is the few rows and vectors of the output whose sums are in registers;
//! - a *strip* is the rows of one register tile, across a whole block of B;
//! - a *run* is the terms that one sum takes before it is added to the output, 512 at most;
//! - an *edge* is the rows or columns that are left over after whole register tiles.

mod blocked;
mod dots;
mod matrix;
mod method;
mod pack;
mod panel;
mod parts;
mod product;
mod stream;
mod strided;
mod strip;
mod tiling;
mod tiny;

use compute_core::op::{Matmul, Precision, WideningMatmul};
use compute_core::{DType, Layout, Result};

use crate::dtypes::{is_float, share, suits};
use crate::float::with_float;
use crate::parallel;
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk;
use matrix::Matrix;
use method::Method;
pub(super) use panel::{multiply_panel, multiply_strip};
use product::Product;
pub(super) use strip::{MAX_ROWS as STRIP_ROWS, panel_width, panel_width_of};
use tiling::{LARGEST, LARGEST_DEEP, Tiling};

pub(super) fn supports(op: &Matmul) -> bool {
    share(is_float, [op.a(), op.b(), op.y()]) && knows_options(op)
}

pub(super) fn supports_widening(op: &WideningMatmul) -> bool {
    let (op, is_half) = (op.matmul(), |it| matches!(it, DType::F16 | DType::BF16));
    share(is_half, [op.a(), op.b()]) && op.y().dtype() == DType::F32 && knows_options(op)
}

fn knows_options(op: &Matmul) -> bool {
    // Each of these allows full precision, which is all that the kernels have.
    use Precision::{Full, Split, Tf32};
    suits(op.bias(), op.a()) && matches!(op.precision(), Full | Split | Tf32)
}

/// The kernels widen 16-bit operands as they read them, and sum in f32 whatever the output is.
pub(super) fn run_widening<'a>(
    isa: Isa,
    op: &'a WideningMatmul,
    call: &mut Call<'a>,
) -> Result<()> {
    run(isa, op.matmul(), call)
}

pub(super) fn run<'a>(isa: Isa, op: &'a Matmul, call: &mut Call<'a>) -> Result<()> {
    let (a, b, y) = (
        call.view(op.a())?,
        call.view(op.b())?,
        call.view_mut(op.y())?,
    );
    let bias = op.bias().map(|bias| call.view(bias)).transpose()?;
    if tiny::suits(op) {
        return with_float!(y.dtype(), T => tiny::run::<T>(isa, op, [a, b], bias, y));
    }
    let folded = fold_batch([a.layout(), b.layout(), y.layout()])?;
    let layouts = folded
        .as_ref()
        .map_or([a.layout(), b.layout(), y.layout()], <[_; 3]>::each_ref);

    let product_at = |index: usize| {
        let start = |layout| walk::start(layout, 2, index);
        let c = Matrix::last_axes(y.address(start(layouts[2])), y.dtype(), layouts[2]);
        let product = Product {
            a: Matrix::last_axes(a.address(start(layouts[0])), a.dtype(), layouts[0]),
            b: Matrix::last_axes(b.address(start(layouts[1])), b.dtype(), layouts[1]),
            c,
            bias: bias.map(|bias| Matrix {
                first: bias.address(bias.layout().offset()),
                dtype: bias.dtype(),
                row_stride: 0,
                column_stride: bias.layout().strides()[0],
                ..c
            }),
            alpha: op.alpha(),
            beta: op.beta(),
            activation: op.activation().map(Into::into),
        };
        if product.is_faster_transposed() {
            product.transposed()
        } else {
            product
        }
    };

    let (batch, first) = (walk::count(layouts[2], 2), product_at(0));
    if let Some(depth) = parts::depth(batch, &first) {
        // SAFETY: these are the operands' matrices, one after another.
        return with_float!(y.dtype(), T => (0..batch).try_for_each(|index| unsafe {
            parts::run::<T>(isa, &product_at(index), depth)
        }));
    }
    let method = Method::choose(isa, &first);
    let threads = parallel::threads_for(batch as f32 * first.nanos());
    let shape = [first.c.rows, first.c.columns];
    let largest = if first.is_deep() || y.dtype() == DType::F64 && !first.c.has_dense_rows() {
        LARGEST_DEEP
    } else {
        LARGEST
    };
    let tiling = match method {
        // Streaming wants the longest runs of B that it can get.
        Method::Stream => Tiling::new(batch, shape, largest, threads, 1),
        // With several tiles each, a thread that wakes late holds up the others little.
        _ => Tiling::new(batch, shape, largest, threads, 4 * (threads - 1)),
    };
    parallel::each_index(batch * tiling.len(), threads, &|task| {
        let (rows, columns) = tiling.tile(task % tiling.len());
        let tile = product_at(task / tiling.len()).tile(rows, columns);
        // SAFETY: these are parts of the operands, and no other task has this tile of the output.
        with_float!(y.dtype(), T => unsafe { tile.run::<T>(isa, method) })
    })
}

/// Makes one tall product of matrices that share their B, so that B is read once.
fn fold_batch(layouts: [&Layout; 3]) -> Result<Option<[Layout; 3]>> {
    let [a, b, y] = layouts;
    let Some(batch_axes) = b.rank().checked_sub(2) else {
        return Ok(None);
    };
    let repeats = |&axis: &usize| b.strides()[axis] == 0 || b.shape()[axis] == 1;
    let kept = batch_axes - (0..batch_axes).rev().take_while(repeats).count();
    let copies: usize = b.shape()[kept..batch_axes].iter().product();
    if copies == 1 {
        return Ok(None);
    }
    let shape = |rows: usize, columns: usize| [&b.shape()[..kept], &[rows, columns]].concat();
    let (m, k, n) = (
        a.shape()[batch_axes],
        b.shape()[batch_axes],
        b.shape()[batch_axes + 1],
    );
    let strides = [&b.strides()[..kept], &b.strides()[batch_axes..]].concat();
    let b = Layout::new(b.offset(), &shape(k, n), &strides)?;
    let tall = a
        .reshape(&shape(copies * m, k))?
        .zip(y.reshape(&shape(copies * m, n))?);
    Ok(tall.map(|(a, y)| [a, b, y]))
}
