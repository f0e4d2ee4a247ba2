use compute_core::Result;
use compute_core::op::{Interpolation, Upsample};

use crate::memory::{HostCall, collect, elements, floats, store, store_elements};
use crate::planes::places;

pub(crate) fn supports(op: &Upsample) -> bool {
    use Interpolation::{Linear, LinearAligned, Nearest};
    matches!(op.interpolation(), Nearest | Linear | LinearAligned)
}

pub(crate) fn run(op: &Upsample, call: &mut HostCall<'_>) -> Result<()> {
    let [down, across] = op.stretches();
    let at =
        |plane: usize, row: usize, column: usize| (plane * down.len + row) * across.len + column;
    if op.interpolation() == Interpolation::Nearest {
        let x = collect(elements(call.input(op.x()), op.x()))?;
        let nearest = |[plane, row, column]: [usize; 3]| {
            x[at(plane, down.nearest(row), across.nearest(column))]
        };
        store_elements(call, op.y(), places(op.y()).map(nearest));
        return Ok(());
    }
    let x = collect(floats(call, op.x()))?;
    let blend = |[plane, row, column]: [usize; 3]| -> f64 {
        let in_row = |row| -> f64 {
            across
                .neighbours(column)
                .map(|(column, share)| share * x[at(plane, row, column)])
                .iter()
                .sum()
        };
        down.neighbours(row)
            .map(|(row, share)| share * in_row(row))
            .iter()
            .sum()
    };
    store(call, op.y(), places(op.y()).map(blend));
    Ok(())
}
