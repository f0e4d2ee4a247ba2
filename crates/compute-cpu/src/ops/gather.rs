//! Rows read from a table.

use std::sync::atomic::{AtomicUsize, Ordering};

use compute_core::op::Gather;
use compute_core::{BadIndex, DType, Result};

use super::copy::copy_line;
use super::elementwise::COPY_NANOS;
use super::fill::fill_line;
use crate::dtypes::{is_index, is_stored, share};
use crate::line::Line;
use crate::parallel;
use crate::simd::Isa;
use crate::view::{Call, Operands};

/// A cache miss on each row.
const ROW_NANOS: f32 = 30.0;

pub(super) fn supports(op: &Gather) -> bool {
    share(is_stored, [op.table(), op.y()]) && is_index(op.indices().dtype())
}

pub(super) fn run<'a>(_: Isa, op: &'a Gather, call: &mut Call<'a>) -> Result<()> {
    let (table, indices) = (call.view(op.table())?, call.view(op.indices())?);
    let y = call.view_mut(op.y())?;
    let (rows, count, width) = (op.table().shape()[0], op.y().shape()[0], op.y().shape()[1]);
    let first_bad = AtomicUsize::new(count);
    parallel::each_range(count, ROW_NANOS + width as f32 * COPY_NANOS, &|range| {
        // SAFETY: no other task has these rows.
        for (position, y) in range.clone().zip(unsafe { y.spans(range, 1) }) {
            if let Ok(row) = index_at(indices.line(), position, rows)? {
                copy_line(table.row(row), y)?;
            } else {
                first_bad.fetch_min(position, Ordering::Relaxed);
                fill_line([0; 8], y)?;
            }
        }
        Ok(())
    })?;
    let position = first_bad.into_inner();
    if position < count {
        index_at(indices.line(), position, rows)?.map_err(BadIndex::report)?;
    }
    Ok(())
}

/// The one of `rows` rows that the index at `position` names, or else that index.
pub(super) fn index_at(
    indices: Line<'_>,
    position: usize,
    rows: usize,
) -> Result<Result<usize, BadIndex>> {
    let one = indices.part(position..position + 1);
    let index = match one.dtype() {
        DType::U32 => one.bits::<u32>()?[0].into(),
        DType::I32 => one.bits::<i32>()?[0].into(),
        _ => one.bits::<i64>()?[0],
    };
    let row = usize::try_from(index).ok().filter(|&row| row < rows);
    Ok(row.ok_or(BadIndex::new(index, rows)))
}
