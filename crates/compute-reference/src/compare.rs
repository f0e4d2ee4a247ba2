use std::cmp::Ordering;

use compute_core::op::Compare;
use compute_core::{Result, Scalar};

use crate::memory::{HostCall, scalars, store};

pub(crate) fn run(op: &Compare, call: &mut HostCall<'_>) -> Result<()> {
    let [a, b] = [op.a(), op.b()].map(|input| scalars(call.input(input), input));
    let holds = |(a, b)| u8::from(op.comparison().holds(order(a, b)));
    store(call, op.y(), a.zip(b).map(holds));
    Ok(())
}

/// Of two elements of one dtype.
pub(crate) fn order(a: Scalar, b: Scalar) -> Option<Ordering> {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Some(a.cmp(&b)),
        _ => a.to_f64().partial_cmp(&b.to_f64()),
    }
}
