use compute_core::op::{GatherAlong, Operand};
use compute_core::{BadIndex, Result};

use crate::gather::{all_in_range, rows};
use crate::memory::{HostCall, collect, elements, store_elements};

pub(crate) fn run(op: &GatherAlong, call: &mut HostCall<'_>) -> Result<()> {
    let table = collect(elements(call.input(op.table()), op.table()))?;
    let places = places(call, op.indices(), op.table(), op.axis())?;
    let chosen = places
        .iter()
        .map(|place| place.map_or(&[0; 8][..], |place| table[place]));
    store_elements(call, op.y(), chosen);
    all_valid(places, op.padding())
}

/// The row-major place in `table` that each index names, or else the index.
pub(crate) fn places(
    call: &HostCall<'_>,
    indices: &Operand,
    table: &Operand,
    axis: usize,
) -> Result<Vec<Result<usize, BadIndex>>> {
    let (count, len) = (indices.shape()[axis], table.shape()[axis]);
    let inner: usize = table.shape()[axis + 1..].iter().product();
    let mut places = rows(call, indices, len)?;
    for (own, place) in places.iter_mut().enumerate() {
        *place = place.map(|index| (own / inner / count * len + index) * inner + own % inner);
    }
    Ok(places)
}

pub(crate) fn all_valid(
    mut places: Vec<Result<usize, BadIndex>>,
    padding: Option<i64>,
) -> Result<()> {
    places.retain(|place| !place.is_err_and(|bad| Some(bad.index) == padding));
    all_in_range(&places)
}
