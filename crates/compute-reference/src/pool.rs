use std::cmp::Ordering;

use compute_core::Result;
use compute_core::op::{Pool, Pooling, Window};

use crate::memory::{HostCall, collect, floats, store};
use crate::planes::{places, sizes, taps, windows};
use crate::reduce::first_extreme;

pub(crate) fn supports(op: &Pool) -> bool {
    matches!(
        op.pooling(),
        Pooling::Max | Pooling::Average | Pooling::AverageWithoutPadding
    )
}

pub(crate) fn run(op: &Pool, call: &mut HostCall<'_>) -> Result<()> {
    let x = collect(floats(call, op.x()))?;
    let ([_, _, rows, columns], [down, across]) = (sizes(op.x()), windows(op.windows()));
    let padded = |window: Window, place, len| {
        taps(
            Window {
                padding: 0,
                ..window
            },
            place,
            len + 2 * window.padding,
        )
        .count()
    };
    let result = |[plane, row, column]: [usize; 3]| {
        let starts = taps(down, row, rows).map(|(_, row)| (plane * rows + row) * columns);
        let elements =
            starts.flat_map(|start| taps(across, column, columns).map(move |(_, at)| start + at));
        let values: Vec<f64> = elements.map(|at| x[at]).collect();
        let count = match op.pooling() {
            Pooling::Max => return values[first_extreme(&values, Ordering::Greater)],
            Pooling::Average => padded(down, row, rows) * padded(across, column, columns),
            _ => values.len(),
        };
        values.iter().sum::<f64>() / count as f64
    };
    store(call, op.y(), places(op.y()).map(result));
    Ok(())
}
