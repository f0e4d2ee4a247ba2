//! Tokens written into a KV cache.

use compute_core::Result;
use compute_core::op::CacheWrite;

use super::copy::copy_line;
use super::elementwise::COPY_NANOS;
use super::indices::index_at;
use crate::dtypes::{is_index, is_stored, share};
use crate::parallel;
use crate::simd::Isa;
use crate::view::{Call, Operands};

/// A cache miss on each row.
const ROW_NANOS: f32 = 30.0;

pub(super) fn supports(op: &CacheWrite) -> bool {
    share(is_stored, [op.x(), op.y()]) && is_index(op.slots().dtype())
}

/// One thread writes a head's tokens in order, so that of equal slots the last wins.
pub(super) fn run<'a>(_: Isa, op: &'a CacheWrite, call: &mut Call<'a>) -> Result<()> {
    let (x, slots) = (call.view(op.x())?, call.view(op.slots())?);
    let y = call.view_mut(op.y())?;
    let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|axis| op.x().shape()[axis]);
    let slot = |sequence, token| index_at(slots.row(sequence), token, op.y().shape()[2]);

    let head_nanos = tokens as f32 * (ROW_NANOS + size as f32 * COPY_NANOS);
    parallel::each_range(batch * heads, head_nanos, &|range| {
        for (sequence, head) in range.map(|index| (index / heads, index % heads)) {
            for token in 0..tokens {
                if let Ok(slot) = slot(sequence, token)? {
                    // SAFETY: no other task has this head.
                    let y = unsafe { y.row_at([sequence, head, slot]) };
                    copy_line(x.row_at([sequence, head, token]), y)?;
                }
            }
        }
        Ok(())
    })?;
    for index in 0..batch * tokens {
        match slot(index / tokens, index % tokens)? {
            Err(bad) if bad.index != CacheWrite::PADDING => return Err(bad.report()),
            _ => {}
        }
    }
    Ok(())
}
