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
    let (inputs, y) = (
        [call.view(op.a())?, call.view(op.b())?],
        call.view_mut(op.y())?,
    );
    let answers = op.comparison().answers();
    with_number!(op.a().dtype(), T => each_block(inputs, y, 2.0 * COPY_NANOS, &|[a, b], mut y| {
        let (a, b) = (T::read(a, isa)?, T::read(b, isa)?);
        y.write_bits(|y| zip(isa, &a, &b, y, move |a, b| answer(answers, a, b)))
    }))
}

/// No step short-circuits, so that the loop around it is vectorised.
#[inline(always)]
fn answer<T: Number>([less, equal, greater, unordered]: [bool; 4], a: T, b: T) -> u8 {
    let ordered = (a < b) | (a >= b);
    u8::from((a < b) & less | (a == b) & equal | (a > b) & greater | !ordered & unordered)
}
