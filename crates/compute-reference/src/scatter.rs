use compute_core::Result;
use compute_core::op::Scatter;

use crate::gather::{all_in_range, rows};
use crate::memory::{HostCall, elements_from, store_elements_from};

pub(crate) fn run(op: &Scatter, call: &mut HostCall<'_>) -> Result<()> {
    let width = op.y().shape()[1];
    let rows = rows(call, op.indices(), op.y().shape()[0])?;
    for (source, target) in rows.iter().enumerate() {
        if let Ok(target) = target {
            let row = elements_from(call.input(op.x()), op.x(), source * width);
            store_elements_from(call, op.y(), target * width, row.take(width));
        }
    }
    all_in_range(&rows)
}
