use compute_core::Result;
use compute_core::op::{Binary, BinaryKind as Kind};

use crate::memory::{HostCall, floats, store};

pub(crate) fn run(op: &Binary, call: &mut HostCall<'_>) -> Result<()> {
    let function: fn((f64, f64)) -> f64 = match op.function().kind() {
        Kind::Add => |(a, b)| a + b,
        Kind::Sub => |(a, b)| a - b,
        Kind::Mul => |(a, b)| a * b,
        Kind::Div => |(a, b)| a / b,
        Kind::Minimum => |(a, b)| minimum(a, b),
        Kind::Maximum => |(a, b)| -minimum(-a, -b),
        Kind::Pow => |(a, b)| libm::pow(a, b),
    };
    let pairs = floats(call, op.a()).zip(floats(call, op.b()));
    store(call, op.y(), pairs.map(function));
    Ok(())
}

fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        return f64::NAN;
    }
    std::cmp::min_by(a, b, f64::total_cmp)
}
