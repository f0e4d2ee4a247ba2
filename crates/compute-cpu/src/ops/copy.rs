//! The strided copy.

use compute_core::Result;
use compute_core::op::StridedCopy;

use super::Call;
use super::elementwise::{COPY_NANOS, each_block};
use crate::line::{Line, LineMut, with_bits};
use crate::view::Operands;

pub(super) fn run<'a>(op: &'a StridedCopy, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    each_block([x], y, COPY_NANOS, &|[x], y| copy_line(x, y))
}

pub(super) fn copy_line(x: Line<'_>, mut y: LineMut<'_>) -> Result<()> {
    with_bits!(x.dtype(), T => y.write_bits::<T>(|y| x.copy_bits(y)))
}
