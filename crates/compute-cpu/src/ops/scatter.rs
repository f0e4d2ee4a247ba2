//! Rows written into a table.

use compute_core::Result;
use compute_core::op::Scatter;

use super::copy::copy_line;
use super::gather::index_at;
use crate::dtypes::{is_index, is_stored, share};
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Scatter) -> bool {
    share(is_stored, [op.x(), op.y()]) && is_index(op.indices().dtype())
}

/// One thread writes the rows in order, so that of equal indices the last wins.
pub(super) fn run<'a>(_: Isa, op: &'a Scatter, call: &mut Call<'a>) -> Result<()> {
    let (x, indices) = (call.view(op.x())?, call.view(op.indices())?);
    let y = call.view_mut(op.y())?;
    let mut first_bad = None;
    for (position, x) in x.rows(0..op.x().shape()[0]).enumerate() {
        match index_at(indices.line(), position, op.y().shape()[0])? {
            // SAFETY: no other line of the output is alive.
            Ok(row) => copy_line(x, unsafe { y.row(row) })?,
            Err(bad) => first_bad = first_bad.or(Some(bad)),
        }
    }
    first_bad.map_or(Ok(()), |bad| Err(bad.report()))
}
