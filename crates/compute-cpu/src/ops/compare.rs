//! Comparisons of pairs of elements.

use compute_core::op::Compare;
use compute_core::{DType, Result};

use super::binary::zip;
use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_number, share};
use crate::number::{Number, with_number};
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Compare) -> bool {
    share(is_number, [op.a(), op.b()]) && op.y().dtype() == DType::U8
}

pub(super) fn run<'a>(isa: Isa, op: &'a Compare, call: &mut Call<'a>) -> Result<()> {
    let mut inputs = [call.view(op.a())?, call.view(op.b())?];
    // Any comparison is two tests, perhaps of its operands swapped, perhaps negated.
    let [less, equal, greater, unordered] = op.comparison().answers();
    let [less, equal, greater] = [less, equal, greater].map(|answer| answer != unordered);
    if greater {
        inputs.swap(0, 1);
    }
    let answers = [less | greater, equal, unordered];
    let y = call.view_mut(op.y())?;
    with_number!(op.a().dtype(), T => each_block(isa, inputs, y, 2.0 * COPY_NANOS, &|[a, b], mut y| {
        let (a, b) = (T::read(a.shortened(), isa)?, T::read(b.shortened(), isa)?);
        y.write_bits(|y| zip(isa, &a, &b, y, move |a, b| answer(answers, a, b)))
    }))
}

/// No step short-circuits, so that the loop around it is vectorised.
#[inline(always)]
fn answer<T: Number>([less, equal, negates]: [bool; 3], a: T, b: T) -> u8 {
    u8::from(((a < b) & less | (a == b) & equal) ^ negates)
}
