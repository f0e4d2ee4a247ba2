//! The matrix product. Threads take tiles of the output, and share nothing else.

mod blocked;
mod dots;
mod lookahead;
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
use blocked::Blocking;
use matrix::Matrix;
use tiling::Tiling;

/// Roughly the time for a multiply-add at full speed, for an element that comes from memory, and
/// to set up one product.
const FMA_NANOS: f32 = 0.02;
const ELEMENT_NANOS: f32 = 0.1;
const PRODUCT_NANOS: f32 = 100.0;

pub(super) fn run(isa: Isa, op: &Matmul, call: &mut Call<'_>) -> Result<()> {
    let (a, b, y) = (
        call.view(op.a())?,
        call.view(op.b())?,
        call.view_mut(op.y())?,
    );
    let bias = op.bias().map(|bias| call.view(bias)).transpose()?;
    let dtype = y.dtype();
    let (mut batches, [a_matrix, b_matrix, c_matrix]) =
        split_batches(dtype, [a.layout(), b.layout(), y.layout()]);
    let mut whole = Product {
        a: a_matrix,
        b: b_matrix,
        c: c_matrix,
        bias: None,
        alpha: op.alpha(),
        beta: op.beta(),
        activation: op
            .activation()
            .and_then(|activation| Function::of(activation.into())),
    };
    whole.fold_batch(&mut batches);
    whole.bias = bias.map(|bias| Matrix {
        first: bias.address(bias.layout().offset()),
        dtype: bias.dtype(),
        row_stride: 0,
        column_stride: bias.layout().strides()[0],
        ..whole.c
    });
    let transposed = whole.is_faster_transposed();
    let orient = |product: Product| {
        if transposed {
            product.transposed()
        } else {
            product
        }
    };

    let shape = orient(whole);
    let (batch, method) = (batches[0].len(), Method::choose(isa, &shape));
    let threads = parallel::threads_for(batch as f32 * shape.nanos());
    let tiling = match method {
        // matrixmultiply may round differently at the edges of what it is given.
        Method::Double => Tiling::fixed(shape.c.rows, shape.c.columns),
        _ => Tiling::new(batch, shape.c.rows, shape.c.columns, threads),
    };
    parallel::each_index(batch * tiling.len(), threads, &|task| {
        let [a_start, b_start, y_start] = batches.each_ref().map(|starts| {
            starts
                .offsets()
                .nth(task / tiling.len())
                .expect("the task is within the batch")
        });
        let mut product = whole;
        product.a.first = a.address(a_start);
        product.b.first = b.address(b_start);
        product.c.first = y.address(y_start);
        let (rows, columns) = tiling.tile(task % tiling.len());
        // SAFETY: these are parts of the operands, and no other task has this tile of the output.
        with_float!(dtype, T => unsafe { orient(product).tile(rows, columns).run::<T>(isa, method) })
    })
}

/// Where each matrix of a batch starts, and what each looks like.
fn split_batches(dtype: DType, layouts: [&Layout; 3]) -> ([Layout; 3], [Matrix; 3]) {
    let split = layouts.map(|layout| {
        let (row_starts, columns, column_stride) = layout.rows();
        let (starts, rows, row_stride) = row_starts.rows();
        let first = std::ptr::null_mut();
        (
            starts,
            Matrix {
                first,
                dtype,
                rows,
                columns,
                row_stride,
                column_stride,
            },
        )
    });
    let mut batches = split.map(|(starts, _)| starts);
    Layout::coalesce(&mut batches);
    (batches, split.map(|(_, matrix)| matrix))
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
    /// Makes one tall product of a batch that shares B, so that B is packed once.
    fn fold_batch(&mut self, batches: &mut [Layout; 3]) {
        let [
            (a_rest, count, a_step),
            (b_rest, _, b_step),
            (c_rest, _, c_step),
        ] = batches.each_ref().map(Layout::rows);
        let continues = |matrix: &Matrix, step| step == matrix.row_stride * matrix.rows as isize;
        if count == 1 || b_step != 0 {
            return;
        }
        if self.c.rows == 1 {
            (self.a.row_stride, self.c.row_stride) = (a_step, c_step);
        }
        if continues(&self.a, a_step) && continues(&self.c, c_step) {
            self.a.rows *= count;
            self.c.rows *= count;
            *batches = [a_rest, b_rest, c_rest];
        }
    }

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
