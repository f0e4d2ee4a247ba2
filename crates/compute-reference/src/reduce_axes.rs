use compute_core::Result;
use compute_core::op::ReduceAxes;

use crate::memory::HostCall;
use crate::reduce::{definition, reduce};

pub(crate) fn supports(op: &ReduceAxes) -> bool {
    definition(op.reduction()).is_some()
}

pub(crate) fn run(op: &ReduceAxes, call: &mut HostCall<'_>) -> Result<()> {
    reduce(op.reduction(), op.x(), op.y(), call)
}
