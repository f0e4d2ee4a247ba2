use compute_core::Result;
use compute_core::op::{Binary, BinaryFunction};

use crate::memory::{floats, store};
use crate::{HostCall, unknown};

pub(crate) fn run(op: &Binary, call: &mut HostCall<'_>) -> Result<()> {
    let function: fn((f64, f64)) -> f64 = match op.function() {
        BinaryFunction::Add => |(a, b)| a + b,
        BinaryFunction::Sub => |(a, b)| a - b,
        BinaryFunction::Mul => |(a, b)| a * b,
        BinaryFunction::Div => |(a, b)| a / b,
        other => return Err(unknown(other)),
    };
    let pairs = floats(call, op.a()).zip(floats(call, op.b()));
    store(call, op.y(), pairs.map(function));
    Ok(())
}
