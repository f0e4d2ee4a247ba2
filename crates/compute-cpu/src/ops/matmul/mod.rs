//! The matrix product. Threads take tiles of the output, and share nothing else.

mod blocked;
mod dots;
mod matrix;
mod pack;
mod stream;
mod strip;
mod tiling;

use std::ops::Range;

use compute_core::op::Matmul;
use compute_core::{DType, Layout, Result};

use super::unary::{Apply, Function};
use super::{Call, binary, pieces};
use crate::line::{LineMut, with_float};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::Operands;
use crate::walk;
use blocked::Blocking;
use matrix::Matrix;
use tiling::Tiling;

/// Roughly the time for a multiply-add at full speed, for an element that comes from memory, and
/// to set up one product.
const FMA_NANOS: f32 = 0.02;
const ELEMENT_NANOS: f32 = 0.1;
const PRODUCT_NANOS: f32 = 100.0;

pub(super) fn run<'a>(isa: Isa, op: &'a Matmul, call: &mut Call<'a>) -> Result<()> {
    let (a, b, y) = (
        call.view(op.a())?,
        call.view(op.b())?,
        call.view_mut(op.y())?,
    );
    let bias = op.bias().map(|bias| call.view(bias)).transpose()?;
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
            activation: op
                .activation()
                .and_then(|activation| Function::of(activation.into())),
        };
        if product.is_faster_transposed() {
            product.transposed()
        } else {
            product
        }
    };

    let (batch, first) = (walk::count(layouts[2], 2), product_at(0));
    let method = Method::choose(isa, &first);
    let threads = parallel::threads_for(batch as f32 * first.nanos());
    let shape = [first.c.rows, first.c.columns];
    let tiling = match method {
        // matrixmultiply may round differently at the edges of what it is given.
        Method::Double => Tiling::fixed(first.c.rows, first.c.columns),
        // Streaming wants the longest runs of B that it can get.
        Method::Stream => Tiling::new(batch, shape, threads, 1),
        // With several tiles each, a thread that wakes late holds up the others little.
        _ => Tiling::new(batch, shape, threads, 4 * (threads - 1)),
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

/// `c = activation(alpha a b + beta c + bias)`, with the bias in the shape of `c`.
#[derive(Clone, Copy)]
struct Product {
    a: Matrix,
    b: Matrix,
    c: Matrix,
    bias: Option<Matrix>,
    alpha: f64,
    beta: f64,
    activation: Option<Function>,
}

/// It is chosen for the whole product, so that the tiling has no effect on the result.
#[derive(Clone, Copy)]
enum Method {
    Blocked(Blocking),
    Dots,
    Stream,
    /// f64 goes to matrixmultiply.
    Double,
}

impl Method {
    fn choose(isa: Isa, product: &Product) -> Self {
        if product.a.dtype == DType::F64 {
            Self::Double
        } else if dots::suits(product) {
            Self::Dots
        } else if stream::suits(product) {
            Self::Stream
        } else {
            Self::Blocked(Blocking::choose(isa, product))
        }
    }
}

impl Product {
    /// The kernels want any short side to be the rows, and else an output with dense rows.
    fn is_faster_transposed(&self) -> bool {
        const NARROW: usize = 8;
        let c = &self.c;
        if c.rows.min(c.columns) < NARROW {
            c.columns < c.rows
        } else {
            c.has_dense_columns() && !c.has_dense_rows()
        }
    }

    fn transposed(self) -> Self {
        Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            c: self.c.transposed(),
            bias: self.bias.map(|bias| bias.transposed()),
            ..self
        }
    }

    fn tile(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let depth = 0..self.a.columns;
        Self {
            a: self.a.block(rows.clone(), depth.clone()),
            b: self.b.block(depth, columns.clone()),
            c: self.c.block(rows.clone(), columns.clone()),
            bias: self.bias.map(|bias| bias.block(rows, columns)),
            ..self
        }
    }

    fn nanos(&self) -> f32 {
        let [m, k, n] = [self.a.rows, self.a.columns, self.b.columns].map(|size| size as f32);
        PRODUCT_NANOS + m * k * n * FMA_NANOS + (m * k + k * n + m * n) * ELEMENT_NANOS
    }

    /// # Safety
    /// The matrices are valid, `c` is exclusive, and their dtype computes in `T`.
    unsafe fn run<T: Apply>(&self, isa: Isa, method: Method) -> Result<()> {
        let c = &self.c;
        let in_place = c.dtype == T::DTYPE && c.has_dense_rows();
        let stride = c.columns.next_multiple_of(16);
        let mut staged = Scratch::<T>::new(if in_place { 0 } else { c.rows * stride })?;
        if !in_place && self.beta != 0.0 {
            for (row, sums) in staged.chunks_mut(stride).enumerate() {
                // SAFETY: the row is part of `c`.
                sums[..c.columns].copy_from_slice(&unsafe { c.row(row) }.read(isa)?);
            }
        }
        let sums = if in_place {
            *c
        } else {
            Matrix::over(&mut staged, c.rows, c.columns, stride)
        };

        // SAFETY: `sums` has dense rows of `T` and is exclusive; the rest is the caller's promise.
        unsafe {
            let product = Self { c: sums, ..*self };
            match method {
                Method::Blocked(blocking) => blocked::multiply(isa, &product, blocking)?,
                Method::Dots => dots::multiply(isa, &product)?,
                Method::Stream => stream::multiply(isa, &product)?,
                Method::Double => product.multiply_f64(),
            }
            if !in_place || self.bias.is_some() || self.activation.is_some() {
                self.finish::<T>(isa, &sums)?;
            }
        }
        Ok(())
    }

    /// Adds the bias to `sums`, applies the activation, and rounds into `c`, which may be `sums`.
    ///
    /// # Safety
    /// As for [`Product::run`], and `sums` is valid.
    unsafe fn finish<T: Apply>(&self, isa: Isa, sums: &Matrix) -> Result<()> {
        /// Keeps a row's temporary values in the L1 cache.
        const BLOCK: usize = 1024;
        let mut before = Scratch::<T>::new(sums.columns.min(BLOCK))?;
        for columns in pieces(sums.columns, BLOCK) {
            let before = &mut before[..columns.len()];
            let mut bias_values = None;
            for row in 0..sums.rows {
                // SAFETY: the row is part of `sums`, and is read before that of `c` is written.
                let sums = unsafe { sums.row(row) }.part(columns.clone()).read(isa)?;
                if let Some(bias) = self.bias.filter(|bias| row == 0 || bias.row_stride != 0) {
                    // SAFETY: the row is part of the bias.
                    bias_values = Some(unsafe { bias.row(row) }.part(columns.clone()).read(isa)?);
                }
                match &bias_values {
                    Some(bias) => binary::add(isa, &sums, bias, before),
                    None => before.copy_from_slice(&sums),
                }
                drop(sums);
                let c = self.c.block(row..row + 1, columns.clone());
                // SAFETY: this is part of a row of `c`, which is exclusive.
                let mut y = unsafe { LineMut::new(c.first, c.dtype, c.columns, c.column_stride) };
                y.write(isa, |y| match self.activation {
                    Some(function) => T::apply(isa, function, before, y),
                    None => y.copy_from_slice(before),
                })?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// The matrices are valid f64, and `c` is exclusive.
    unsafe fn multiply_f64(&self) {
        let Self { a, b, c, .. } = self;
        // SAFETY: the caller's promise is passed on.
        unsafe {
            matrixmultiply::dgemm(
                a.rows,
                a.columns,
                b.columns,
                self.alpha,
                a.first.cast(),
                a.row_stride,
                a.column_stride,
                b.first.cast(),
                b.row_stride,
                b.column_stride,
                self.beta,
                c.first.cast(),
                c.row_stride,
                c.column_stride,
            );
        }
    }
}
