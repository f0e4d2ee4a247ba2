use compute_core::Result;
use compute_core::op::Fill;

use crate::memory::{HostCall, store};

pub(crate) fn run(op: &Fill, call: &mut HostCall<'_>) -> Result<()> {
    store(call, op.y(), std::iter::repeat(op.value()));
    Ok(())
}
