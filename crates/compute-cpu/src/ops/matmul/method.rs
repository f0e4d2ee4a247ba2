//! Chooses a kernel, and runs it on a tile with all that goes before and after.

use compute_core::Result;

use super::blocked::{self, Blocking};
use super::matrix::Matrix;
use super::product::{MAX_DEPTH, Product};
use super::{dots, stream, strided};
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
    Strided,
}

impl Method {
    pub fn choose(isa: Isa, product: &Product) -> Self {
        if strided::suits(product) {
            Self::Strided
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
        // SAFETY: the caller's promise is passed on.
        unsafe {
            self.with_epilogue::<T>(isa, &|product| match product.is_deep() {
                true => product.multiply_deep::<T>(isa, method),
                false => product.multiply::<T>(isa, method),
            })
        }
    }

    /// Lets `multiply` set c = alpha a b + beta c, on a C with dense rows of `T`, and does the rest.
    ///
    /// # Safety
    /// As for [`Product::run`].
    pub unsafe fn with_epilogue<T: Apply>(
        &self,
        isa: Isa,
        multiply: &dyn Fn(&Self) -> Result<()>,
    ) -> Result<()> {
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

        multiply(&Self { c: sums, ..*self })?;
        if !in_place || self.bias.is_some() || self.activation.is_some() {
            // SAFETY: `sums` is C or our copy of it; the rest is the caller's promise.
            unsafe { self.finish::<T>(isa, &sums)? };
        }
        Ok(())
    }

    /// c = alpha a b + beta c.
    ///
    /// # Safety
    /// As for [`Product::run`], and `c` has dense rows of `T`.
    unsafe fn multiply<T: Apply>(&self, isa: Isa, method: Method) -> Result<()> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match method {
                Method::Blocked(blocking) => blocked::multiply::<T>(isa, self, blocking),
                Method::Strided => {
                    strided::multiply::<T>(self);
                    Ok(())
                }
                Method::Dots => dots::multiply::<T>(isa, self),
                Method::Stream => stream::multiply::<T>(isa, self),
            }
        }
    }

    /// The same in pieces of the depth, whose products are added up in f64.
    ///
    /// # Safety
    /// As for [`Product::multiply`].
    unsafe fn multiply_deep<T: Apply>(&self, isa: Isa, method: Method) -> Result<()> {
        let Self { a, c, .. } = self;
        let mut totals = Scratch::<f64>::new(c.rows * c.columns)?;
        let mut sums = Scratch::<T>::new(totals.len())?;
        totals.fill(0.0);
        for k in pieces(a.columns, MAX_DEPTH) {
            let piece = self.plain_part(k, Matrix::over(&mut sums, c.rows, c.columns, c.columns));
            // SAFETY: these are parts of A and B, and the sums are ours.
            unsafe { piece.multiply::<T>(isa, method)? };
            for (total, &sum) in totals.iter_mut().zip(&*sums) {
                *total += sum.into();
            }
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { self.scale_totals::<T>(&totals) };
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
}
