use compute_core::Result;
use compute_core::op::CacheWrite;

use crate::gather::{all_in_range, rows};
use crate::memory::{HostCall, elements_from, store_elements_from};

pub(crate) fn run(op: &CacheWrite, call: &mut HostCall<'_>) -> Result<()> {
    let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|axis| op.x().shape()[axis]);
    let capacity = op.y().shape()[2];
    let mut slots = rows(call, op.slots(), capacity)?;
    for head in 0..batch * heads {
        for (token, slot) in slots[head / heads * tokens..][..tokens].iter().enumerate() {
            if let Ok(slot) = slot {
                let row = elements_from(call.input(op.x()), op.x(), (head * tokens + token) * size);
                store_elements_from(
                    call,
                    op.y(),
                    (head * capacity + slot) * size,
                    row.take(size),
                );
            }
        }
    }
    slots.retain(|slot| !slot.is_err_and(|bad| bad.index == CacheWrite::PADDING));
    all_in_range(&slots)
}
