//! Rows written into a table.

use compute_core::Result;
use compute_core::op::Scatter;

use super::copy::copy_line;
use super::indices::IndexCheck;
use crate::dtypes::{is_index, is_stored, share};
use crate::line::PIECE;
use crate::number::Number;
use crate::simd::Isa;
use crate::view::{Call, Operands};
use crate::walk::pieces;

pub(super) fn supports(op: &Scatter) -> bool {
    share(is_stored, [op.x(), op.y()]) && is_index(op.indices().dtype())
}

/// One thread writes the rows in order, so that of equal indices the last wins.
pub(super) fn run<'a>(isa: Isa, op: &'a Scatter, call: &mut Call<'a>) -> Result<()> {
    let (x, indices) = (call.view(op.x())?, call.view(op.indices())?);
    let y = call.view_mut(op.y())?;
    let check = IndexCheck::new(op.y().shape()[0], None);
    for piece in pieces(op.x().shape()[0], PIECE) {
        let chosen = i64::read(indices.line().part(piece.clone()), isa)?;
        for (x, &index) in x.rows(piece).zip(&*chosen) {
            if let Some(row) = check.place(index) {
                // SAFETY: no other line of the output is alive.
                copy_line(x, unsafe { y.row(row) })?;
            }
        }
    }
    check.report(isa, indices)
}
