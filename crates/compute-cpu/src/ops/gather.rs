//! Rows read from a table.

use compute_core::op::Gather;
use compute_core::{Layout, Result};

use super::gather_along::gather;
use crate::dtypes::{is_index, is_stored, share};
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Gather) -> bool {
    share(is_stored, [op.table(), op.y()]) && is_index(op.indices().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Gather, call: &mut Call<'a>) -> Result<()> {
    let (table, indices) = (call.view(op.table())?, call.view(op.indices())?);
    let (offset, stride) = (indices.layout().offset(), indices.layout().strides()[0]);
    let repeated = Layout::new(offset, op.y().shape(), &[stride, 0])?;
    // SAFETY: these are the same indices.
    let indices = unsafe { indices.with_layout(&repeated) };
    gather(isa, [table, indices], 0, None, call.view_mut(op.y())?)
}
