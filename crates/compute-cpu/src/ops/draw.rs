//! Random numbers from a state in memory.

use compute_core::Result;
use compute_core::op::Draw;

use super::random;
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Draw) -> bool {
    random::supports(&op.at([0; 2]).0)
}

pub(super) fn run<'a>(isa: Isa, op: &'a Draw, call: &mut Call<'a>) -> Result<()> {
    let mut state = [0; 2];
    call.view(op.state())?.line().copy_bits(&mut state);
    let (random, next_state) = op.at(state);
    random::fill(isa, &random, call.view_mut(op.y())?)?;
    // SAFETY: no other line of this output is alive.
    let mut lines = unsafe { call.view_mut(op.next_state())?.spans(0..1, 1) };
    lines.try_for_each(|mut line| line.write_bits(|words| words.copy_from_slice(&next_state)))
}
