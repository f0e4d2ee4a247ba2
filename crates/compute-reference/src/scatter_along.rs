use compute_core::Result;
use compute_core::op::ScatterAlong;

use crate::gather_along::{all_valid, places};
use crate::memory::{HostCall, collect, elements, scalars, store_elements_from};
use crate::reduce::{add, element};

pub(crate) fn run(op: &ScatterAlong, call: &mut HostCall<'_>) -> Result<()> {
    let (x, y) = (op.x(), op.y());
    let places = places(call, op.indices(), y, op.axis())?;
    if op.adds() {
        let mut sums = collect(scalars(call.output(y), y))?;
        for (place, term) in places.iter().zip(scalars(call.input(x), x)) {
            if let &Ok(place) = place {
                sums[place] = add(sums[place], term);
            }
        }
        for &place in places.iter().flatten() {
            store_elements_from(call, y, place, [element(sums[place], y.dtype())]);
        }
    } else {
        for (place, value) in places.iter().zip(elements(call.input(x), x)) {
            if let &Ok(place) = place {
                store_elements_from(call, y, place, [value]);
            }
        }
    }
    all_valid(places, op.padding())
}
