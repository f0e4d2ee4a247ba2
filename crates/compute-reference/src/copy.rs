use compute_core::Result;
use compute_core::op::StridedCopy;

use crate::memory::{HostCall, elements, store_elements};

pub(crate) fn run(op: &StridedCopy, call: &mut HostCall<'_>) -> Result<()> {
    store_elements(call, op.y(), elements(call.input(op.x()), op.x()));
    Ok(())
}
