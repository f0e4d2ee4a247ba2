use compute_core::Result;
use compute_core::op::{ActivationRounding, QuantizedMatmul};

use crate::memory::{HostCall, collect, elements_from, floats, parameter, store};

pub(crate) fn supports(op: &QuantizedMatmul) -> bool {
    // Each of these allows the exact product.
    use ActivationRounding::{Bits8, Bits16, None};
    matches!(op.rounding(), None | Bits16 | Bits8)
}

pub(crate) fn run(op: &QuantizedMatmul, call: &mut HostCall<'_>) -> Result<()> {
    let (n, row_bytes) = (op.n(), op.w().shape()[1]);
    let a = collect(floats(call, op.a()))?;
    let bias = parameter(call, op.bias(), n, 0.0)?;
    let mut y = parameter(call, None, op.m() * n, 0.0)?;
    for (column, bias) in bias.iter().enumerate() {
        let bytes = elements_from(call.input(op.w()), op.w(), column * row_bytes);
        let blocks = collect(bytes.take(row_bytes).map(|byte| byte[0]))?;
        let weights = collect(op.format().weights(&blocks).map(|it| f64::from(it.value())))?;
        for (a, y) in a.chunks(op.k()).zip(y.chunks_mut(n)) {
            y[column] = a.iter().zip(&weights).map(|(a, w)| a * w).sum::<f64>() + bias;
        }
    }
    store(call, op.y(), y);
    Ok(())
}
