//! Comparisons of pairs of elements.

use compute_core::op::Compare;
use compute_core::op::Comparison::{self, Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
use compute_core::{DType, Result};

use super::binary::zip_here;
use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_number, share};
use crate::number::{Number, with_number};
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Compare) -> bool {
    share(is_number, [op.a(), op.b()]) && op.y().dtype() == DType::U8
}

pub(super) fn run<'a>(isa: Isa, op: &'a Compare, call: &mut Call<'a>) -> Result<()> {
    let mut inputs = [call.view(op.a())?, call.view(op.b())?];
    let comparison = op.comparison();
    if matches!(comparison, Greater | GreaterEqual) {
        inputs.swap(0, 1);
    }
    let y = call.view_mut(op.y())?;
    with_number!(op.a().dtype(), T => each_block(isa, inputs, y, 2.0 * COPY_NANOS, &|[a, b], mut y| {
        let (a, b) = (T::read(a.shortened(), isa)?, T::read(b.shortened(), isa)?);
        y.write_bits(|y| compare(isa, comparison, &a, &b, y))
    }))
}

/// `a` is the operand that should be the less. AVX-512's masks narrow answers to bytes in one step.
fn compare<T: Number>(isa: Isa, comparison: Comparison, a: &[T], b: &[T], y: &mut [u8]) {
    vectorize!(isa, V => match comparison {
        Less | Greater => zip_here(a, b, y, |a, b| u8::from(a < b)),
        LessEqual | GreaterEqual => zip_here(a, b, y, |a, b| u8::from(a <= b)),
        Equal | NotEqual => zip_here(a, b, y, |a, b| u8::from((a == b) == (comparison == Equal))),
    });
}
