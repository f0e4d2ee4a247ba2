use compute_core::Result;
use compute_core::op::{BinaryKind as Kind, IntegerBinary};

use crate::memory::{HostCall, integers, store_wrapped};

pub(crate) fn run(op: &IntegerBinary, call: &mut HostCall<'_>) -> Result<()> {
    let function: fn((i64, i64)) -> i64 = match op.function().kind() {
        Kind::Add => |(a, b)| a.wrapping_add(b),
        Kind::Sub => |(a, b)| a.wrapping_sub(b),
        Kind::Mul => |(a, b)| a.wrapping_mul(b),
        Kind::Div => |(a, b)| if b == 0 { 0 } else { a.wrapping_div(b) },
        Kind::Minimum => |(a, b)| a.min(b),
        Kind::Maximum => |(a, b)| a.max(b),
        Kind::Pow => |(a, b)| power(a, b),
    };
    let pairs = integers(call, op.a()).zip(integers(call, op.b()));
    store_wrapped(call, op.y(), pairs.map(function));
    Ok(())
}

fn power(base: i64, exponent: i64) -> i64 {
    match exponent {
        0 => 1,
        ..0 if base.unsigned_abs() != 1 => 0,
        _ if exponent % 2 == 0 => power(base.wrapping_mul(base), exponent / 2),
        _ => power(base.wrapping_mul(base), exponent / 2).wrapping_mul(base),
    }
}
