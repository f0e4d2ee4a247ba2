//! Chooses a kernel, and runs it on a tile with all that goes before and after.

use compute_core::{DType, Result};

use super::blocked::{self, Blocking};
use super::matrix::Matrix;
use super::product::{MAX_DEPTH, Product};
use super::{dots, stream};
use crate::line::{LineMut, PIECE};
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
                for piece in pieces(c.columns, PIECE) {
                    // SAFETY: the row is part of `c`.
                    let before = unsafe { c.row(row) }.part(piece.clone()).read(isa)?;
                    sums[piece].copy_from_slice(&before);
                }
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
            if product.is_deep() {
                product.multiply_deep::<T>(isa, method)?;
            } else {
                product.multiply(isa, method)?;
            }
            if !in_place || self.bias.is_some() || self.activation.is_some() {
                self.finish::<T>(isa, &sums)?;
            }
        }
        Ok(())
    }

    /// c = alpha a b + beta c.
    ///
    /// # Safety
    /// As for [`Product::run`], and `c` has dense rows of the type that it computes in.
    unsafe fn multiply(&self, isa: Isa, method: Method) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match method {
                Method::Blocked(blocking) => blocked::multiply(isa, self, blocking)?,
                Method::Dots => dots::multiply(isa, self)?,
                Method::Stream => stream::multiply(isa, self)?,
                Method::Double => self.multiply_f64(),
            }
        }
        Ok(())
    }

    /// The same in pieces of the depth, whose products are added up in f64.
    ///
    /// # Safety
    /// As for [`Product::multiply`], with `T` as that type.
    unsafe fn multiply_deep<T: Apply>(&self, isa: Isa, method: Method) -> Result<()> {
        let Self { a, b, c, .. } = self;
        let mut totals = Scratch::<f64>::new(c.rows * c.columns)?;
        let mut sums = Scratch::<T>::new(totals.len())?;
        totals.fill(0.0);
        for k in pieces(a.columns, MAX_DEPTH) {
            let piece = Self {
                a: a.block(0..a.rows, k.clone()),
                b: b.block(k, 0..b.columns),
                c: Matrix::over(&mut sums, c.rows, c.columns, c.columns),
                alpha: 1.0,
                beta: 0.0,
                ..*self
            };
            // SAFETY: these are parts of A and B, and the sums are ours.
            unsafe { piece.multiply(isa, method)? };
            for (total, &sum) in totals.iter_mut().zip(&*sums) {
                *total += sum.into();
            }
        }
        for (row, totals) in totals.chunks(c.columns).enumerate() {
            // SAFETY: this is a dense row of C, which is exclusive.
            let c = unsafe { std::slice::from_raw_parts_mut(c.at(row, 0).cast::<T>(), c.columns) };
            for (c, total) in c.iter_mut().zip(totals) {
                let kept = if self.beta == 0.0 {
                    -0.0
                } else {
                    self.beta * (*c).into()
                };
                *c = T::from_f64(self.alpha * total + kept);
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
                match self.activation {
                    Some(function) => y.write(isa, |y| T::apply(isa, function, before, y))?,
                    None => y.set(isa, before)?,
                }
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
