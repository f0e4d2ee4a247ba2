use compute_core::op::Matmul;
use compute_core::{Result, Scalar};

use crate::memory::{collect, floats, parameter, scalars, store};
use crate::{HostCall, unary};

pub(crate) fn run(op: &Matmul, call: &mut HostCall<'_>) -> Result<()> {
    let (m, k, n) = (op.m(), op.k(), op.n());
    let a = collect(floats(call, op.a()))?;
    let b = collect(floats(call, op.b()))?;
    let bias = parameter(call, op.bias(), n, 0.0)?;
    let mut y = collect(scalars(call.output(op.y()), op.y()).map(Scalar::to_f64))?;
    let mut products = parameter(call, None, n, 0.0)?;

    for (index, (a_row, y_row)) in a.chunks(k).zip(y.chunks_mut(n)).enumerate() {
        let b_matrix = &b[index / m * k * n..][..k * n];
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
        unary::apply(activation.into(), &mut y)?;
    }
    store(call, op.y(), y);
    Ok(())
}
