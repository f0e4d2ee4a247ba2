use compute_core::Result;
use compute_core::op::CacheWrite;

use crate::gather::rows;
use crate::gather_along::all_valid;
use crate::memory::{HostCall, elements_from, store_elements_from};

pub(crate) fn run(op: &CacheWrite, call: &mut HostCall<'_>) -> Result<()> {
    let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|axis| op.x().shape()[axis]);
    let capacity = op.y().shape()[2];
    let slots = rows(call, op.slots(), capacity)?;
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
    all_valid(slots, Some(CacheWrite::PADDING))
}
