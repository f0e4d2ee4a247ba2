use compute_core::op::{Gather, Operand};
use compute_core::{BadIndex, Result};

use crate::memory::{HostCall, collect, elements_from, scalars, store_elements};

pub(crate) fn run(op: &Gather, call: &mut HostCall<'_>) -> Result<()> {
    let (table, width) = (op.table(), op.table().shape()[1]);
    let rows = rows(call, op.indices(), table.shape()[0])?;
    let storage = call.input(table);
    let chosen = rows.iter().flat_map(|&row| {
        let mut found = row
            .ok()
            .map(|row| elements_from(storage, table, row * width));
        (0..width).map(move |_| found.as_mut().and_then(Iterator::next).unwrap_or(&[0; 8]))
    });
    store_elements(call, op.y(), chosen);
    all_in_range(&rows)
}

/// The one of a table's `rows` that each index names, or else the index.
pub(crate) fn rows(
    call: &HostCall<'_>,
    indices: &Operand,
    rows: usize,
) -> Result<Vec<Result<usize, BadIndex>>> {
    collect(scalars(call.input(indices), indices).map(|index| {
        let index = index.to_i64();
        let row = usize::try_from(index).ok().filter(|&row| row < rows);
        row.ok_or(BadIndex::new(index, rows))
    }))
}

pub(crate) fn all_in_range(rows: &[Result<usize, BadIndex>]) -> Result<()> {
    let first = rows.iter().find_map(|row| row.err());
    first.map_or(Ok(()), |bad| Err(bad.report()))
}
