//! Chooses a kernel, and runs it on a tile with all that goes before and after.

use compute_core::{DType, Result};

use super::blocked::{self, Blocking};
use super::matrix::Matrix;
use super::product::Product;
use super::{dots, stream};
use crate::line::LineMut;
use crate::ops::binary;
use crate::ops::unary::Apply;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::walk::pieces;

/// It is chosen for the whole product, so that the tiling has no effect on the result.
#[derive(Clone, Copy)]
pub(super) enum Method {
    Blocked(Blocking),
    Dots,
    Stream,
    /// f64 goes to matrixmultiply.
    Double,
}

impl Method {
    pub fn choose(isa: Isa, product: &Product) -> Self {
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
    /// # Safety
    /// The matrices are valid, `c` is exclusive, and their dtype computes in `T`.
    pub unsafe fn run<T: Apply>(&self, isa: Isa, method: Method) -> Result<()> {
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
