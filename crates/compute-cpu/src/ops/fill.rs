//! One value everywhere.

use compute_core::Result;
use compute_core::op::Fill;

use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::is_stored;
use crate::line::{LineMut, PIECE, with_bits};
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk::pieces;

pub(super) fn supports(op: &Fill) -> bool {
    is_stored(op.y().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Fill, call: &mut Call<'a>) -> Result<()> {
    let y = call.view_mut(op.y())?;
    let element = op.value().to_bytes(y.dtype());
    each_block(isa, [], y, COPY_NANOS, &|[], y| fill_line(element, y))
}

/// The value is the first bytes of `element`.
pub(super) fn fill_line(element: [u8; 8], mut y: LineMut<'_>) -> Result<()> {
    with_bits!(y.as_line().dtype(), T => {
        let value: T = bytemuck::pod_read_unaligned(&element[..size_of::<T>()]);
        pieces(y.as_line().len(), PIECE).try_for_each(|piece| y.part(piece).write_bits(|y| y.fill(value)))
    })
}
