use compute_core::op::{Matmul, Operand, Precision};
use compute_core::{Result, Scalar};

use crate::memory::{HostCall, collect, floats_from, parameter, scalars, store};
use crate::unary;

pub(crate) fn supports(op: &Matmul) -> bool {
    // Each of these allows the exact product.
    use Precision::{Full, Split, Tf32};
    matches!(op.precision(), Full | Split | Tf32)
}

pub(crate) fn run(op: &Matmul, call: &mut HostCall<'_>) -> Result<()> {
    let (m, k, n) = (op.m(), op.k(), op.n());
    let (mut a, mut b) = (Matrix::new(op.a(), m * k), Matrix::new(op.b(), k * n));
    let bias = parameter(call, op.bias(), n, 0.0)?;
    let mut y = collect(scalars(call.output(op.y()), op.y()).map(Scalar::to_f64))?;
    let mut products = parameter(call, None, n, 0.0)?;

    for (index, y_row) in y.chunks_mut(n).enumerate() {
        let a_row = &a.of_batch(call, index / m)?[index % m * k..][..k];
        let b_matrix = b.of_batch(call, index / m)?;
        products.fill(0.0);
        for (a, b_row) in a_row.iter().zip(b_matrix.chunks(n)) {
            let terms = products.iter_mut().zip(b_row);
            terms.for_each(|(product, b)| *product += a * b);
        }
        for ((y, product), bias) in y_row.iter_mut().zip(&products).zip(&bias) {
            let kept = if op.beta() == 0.0 {
                0.0
            } else {
                op.beta() * *y
            };
            *y = op.alpha() * product + kept + bias;
        }
    }
    if let Some(activation) = op.activation() {
        unary::apply(activation.into(), &mut y);
    }
    store(call, op.y(), y);
    Ok(())
}

/// One matrix of an operand at a time, so that one which a batch shares is widened only once.
struct Matrix<'a> {
    operand: &'a Operand,
    len: usize,
    /// Where in the operand's buffer `values` start.
    start: Option<usize>,
    values: Vec<f64>,
}

impl<'a> Matrix<'a> {
    fn new(operand: &'a Operand, len: usize) -> Self {
        Self {
            operand,
            len,
            start: None,
            values: Vec::new(),
        }
    }

    fn of_batch(&mut self, call: &HostCall<'_>, index: usize) -> Result<&[f64]> {
        let first = index * self.len;
        let start = self.operand.layout().offsets().nth(first);
        if start != self.start {
            self.values = Vec::new();
            self.values = collect(floats_from(call, self.operand, first).take(self.len))?;
            self.start = start;
        }
        Ok(&self.values)
    }
}
