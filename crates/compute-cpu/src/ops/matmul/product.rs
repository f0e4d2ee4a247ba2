//! One matrix product of a batch, or a tile of one.

use std::ops::Range;

use super::matrix::Matrix;
use compute_core::op::UnaryFunction;

/// Roughly the time for a multiply-add at full speed, for an element that comes from memory, and
/// to set up one product.
const FMA_NANOS: f32 = 0.02;
const ELEMENT_NANOS: f32 = 0.1;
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
        let c = &self.c;
        if c.rows.min(c.columns) < NARROW {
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

    /// Whether it is too deep for its sums to stay accurate in a kernel.
    pub fn is_deep(&self) -> bool {
        self.a.columns > MAX_DEPTH
    }

    pub fn nanos(&self) -> f32 {
        let [m, k, n] = [self.a.rows, self.a.columns, self.b.columns].map(|size| size as f32);
        PRODUCT_NANOS + m * k * n * FMA_NANOS + (m * k + k * n + m * n) * ELEMENT_NANOS
    }
}
