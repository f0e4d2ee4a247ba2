use compute_core::Result;
use compute_core::op::Cast;

use crate::memory::{HostCall, scalars, store};

pub(crate) fn run(op: &Cast, call: &mut HostCall<'_>) -> Result<()> {
    store(call, op.y(), scalars(call.input(op.x()), op.x()));
    Ok(())
}
