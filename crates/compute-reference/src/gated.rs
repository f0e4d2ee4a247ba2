use compute_core::Result;
use compute_core::op::Gated;

use crate::memory::{HostCall, collect, floats, store};
use crate::unary;

pub(crate) fn run(op: &Gated, call: &mut HostCall<'_>) -> Result<()> {
    let mut gates = collect(floats(call, op.a()))?;
    unary::apply(op.activation().into(), &mut gates);
    let pairs = gates.into_iter().zip(floats(call, op.b()));
    store(call, op.y(), pairs.map(|(gate, b)| gate * b));
    Ok(())
}
