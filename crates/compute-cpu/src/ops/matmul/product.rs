//! One matrix product of a batch, or a tile of one.

use std::ops::Range;

use compute_core::op::UnaryFunction;

use super::matrix::Matrix;
use crate::float::Float;

/// Roughly the time for a multiply-add at full speed, for an element that comes from memory, and
/// to set up one product.
pub(super) const FMA_NANOS: f32 = 0.02;
pub(super) const ELEMENT_NANOS: f32 = 0.1;
const PRODUCT_NANOS: f32 = 100.0;

/// The most depth that a kernel is given at once. It then adds about as many runs as a run has terms.
pub(super) const MAX_DEPTH: usize = 1 << 16;

/// `c = activation(alpha a b + beta c + bias)`, with the bias in the shape of `c`.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
    pub bias: Option<Matrix>,
    pub alpha: f64,
    pub beta: f64,
    pub activation: Option<UnaryFunction>,
}

impl Product {
    /// The kernels want any short side to be the rows, and else an output with dense rows.
    pub fn is_faster_transposed(&self) -> bool {
        const NARROW: usize = 8;
        let Self { a, c, .. } = self;
        // Transposing a small C costs less than transposing a deep A.
        let spares_a = c.columns < 2 * NARROW && !a.has_dense_rows() && a.columns >= 128;
        if c.rows.min(c.columns) < NARROW || spares_a {
            c.columns < c.rows
        } else {
            c.has_dense_columns() && !c.has_dense_rows()
        }
    }

    pub fn transposed(self) -> Self {
        Self {
            a: self.b.transposed(),
            b: self.a.transposed(),
            c: self.c.transposed(),
            bias: self.bias.map(|bias| bias.transposed()),
            ..self
        }
    }

    pub fn tile(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let depth = 0..self.a.columns;
        Self {
            a: self.a.block(rows.clone(), depth.clone()),
            b: self.b.block(depth, columns.clone()),
            c: self.c.block(rows.clone(), columns.clone()),
            bias: self.bias.map(|bias| bias.block(rows, columns)),
            ..self
        }
    }

    /// The product over a range of k, into `c`, with nothing after the sums.
    pub fn plain_part(&self, k: Range<usize>, c: Matrix) -> Self {
        Self {
            a: self.a.block(0..self.a.rows, k.clone()),
            b: self.b.block(k, 0..self.b.columns),
            c,
            bias: None,
            alpha: 1.0,
            beta: 0.0,
            activation: None,
        }
    }

    /// Whether A is the transpose of B, and deep enough that copying half of C beats computing it.
    pub fn is_symmetric(&self) -> bool {
        self.a == self.b.transposed() && self.beta == 0.0 && self.a.columns >= 256
    }

    /// c = alpha totals + beta c, where the totals are row-major.
    ///
    /// # Safety
    /// `c` is valid and exclusive, and has dense rows of `T`.
    pub unsafe fn scale_totals<T: Float>(&self, totals: &[f64]) {
        let c = &self.c;
        assert_eq!(totals.len(), c.rows * c.columns);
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
    }

    /// Whether it is too deep for its sums to stay accurate in a kernel.
    pub fn is_deep(&self) -> bool {
        self.a.columns > MAX_DEPTH
    }

    pub fn nanos(&self) -> f32 {
        let [m, k, n] = [self.a.rows, self.a.columns, self.b.columns].map(|size| size as f32);
        PRODUCT_NANOS + m * k * n * FMA_NANOS + (m * k + k * n + m * n) * ELEMENT_NANOS
    }
}
