//! The strided copy.

use compute_core::Result;
use compute_core::op::StridedCopy;

use super::elementwise::copy;
use crate::dtypes::{is_stored, share};
use crate::line::{Line, LineMut, PIECE, with_bits};
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk::pieces;

pub(super) fn supports(op: &StridedCopy) -> bool {
    share(is_stored, [op.x(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a StridedCopy, call: &mut Call<'a>) -> Result<()> {
    copy(isa, call.view(op.x())?, call.view_mut(op.y())?)
}

pub(super) fn copy_line(x: Line<'_>, mut y: LineMut<'_>) -> Result<()> {
    with_bits!(x.dtype(), T => pieces(x.len(), PIECE).try_for_each(|piece| {
        let x = x.part(piece.clone());
        y.part(piece).write_bits::<T>(|y| x.copy_bits(y))
    }))
}
