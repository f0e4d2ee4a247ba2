use compute_core::Result;
use compute_core::op::Cumsum;

use crate::memory::{HostCall, collect, scalars, store_elements};
use crate::reduce::{add, element};

pub(crate) fn run(op: &Cumsum, call: &mut HostCall<'_>) -> Result<()> {
    let mut sums = collect(scalars(call.input(op.x()), op.x()))?;
    let (shape, dtype) = (op.x().shape(), op.y().dtype());
    let inner: usize = shape[op.axis() + 1..].iter().product();
    for place in (0..sums.len()).filter(|place| !(place / inner).is_multiple_of(shape[op.axis()])) {
        sums[place] = add(sums[place - inner], sums[place]);
    }
    store_elements(
        call,
        op.y(),
        sums.into_iter().map(|sum| element(sum, dtype)),
    );
    Ok(())
}
