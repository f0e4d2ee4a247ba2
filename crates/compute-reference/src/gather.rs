use compute_core::op::{Gather, Operand};
use compute_core::{Error, Result};

use crate::memory::{HostCall, collect, elements_from, scalars, store_elements};

pub(crate) fn run(op: &Gather, call: &mut HostCall<'_>) -> Result<()> {
    let (table, width) = (op.table(), op.table().shape()[1]);
    let rows = rows(call, op.indices(), table)?;
    let storage = call.input(table);
    let chosen = rows.iter().flat_map(|&row| {
        let mut found = row.map(|row| elements_from(storage, table, row * width));
        (0..width).map(move |_| found.as_mut().and_then(Iterator::next).unwrap_or(&[0; 8]))
    });
    store_elements(call, op.y(), chosen);
    all_in_range(&rows)
}

/// The row of `table` that each index names, if there is one.
pub(crate) fn rows(
    call: &HostCall<'_>,
    indices: &Operand,
    table: &Operand,
) -> Result<Vec<Option<usize>>> {
    collect(scalars(call.input(indices), indices).map(|index| {
        let row = usize::try_from(index.to_i64()).ok();
        row.filter(|&row| row < table.shape()[0])
    }))
}

pub(crate) fn all_in_range(rows: &[Option<usize>]) -> Result<()> {
    if rows.contains(&None) {
        return Err(Error::IndexOutOfRange);
    }
    Ok(())
}
