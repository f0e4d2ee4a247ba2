use compute_core::Result;
use compute_core::op::Select;

use crate::memory::{HostCall, elements, store_elements};

pub(crate) fn run(op: &Select, call: &mut HostCall<'_>) -> Result<()> {
    let [condition, a, b] =
        [op.condition(), op.a(), op.b()].map(|input| elements(call.input(input), input));
    let chosen = condition
        .zip(a.zip(b))
        .map(|(condition, (a, b))| if condition[0] != 0 { a } else { b });
    store_elements(call, op.y(), chosen);
    Ok(())
}
