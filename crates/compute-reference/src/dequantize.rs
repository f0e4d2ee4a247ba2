use compute_core::Result;
use compute_core::op::Dequantize;

use crate::memory::{HostCall, collect, elements, store};

pub(crate) fn run(op: &Dequantize, call: &mut HostCall<'_>) -> Result<()> {
    let blocks = collect(elements(call.input(op.w()), op.w()).map(|byte| byte[0]))?;
    let weights = op.format().weights(&blocks);
    store(call, op.y(), weights.map(|it| f64::from(it.value())));
    Ok(())
}
