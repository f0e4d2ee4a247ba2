use compute_core::Result;
use compute_core::op::Draw;

use crate::memory::{HostCall, scalars, store};
use crate::random;

pub(crate) fn supports(op: &Draw) -> bool {
    random::supports(&op.at([0; 2]).0)
}

pub(crate) fn run(op: &Draw, call: &mut HostCall<'_>) -> Result<()> {
    let mut state = [0; 2];
    for (word, value) in state
        .iter_mut()
        .zip(scalars(call.input(op.state()), op.state()))
    {
        *word = value.to_i64();
    }
    let (random, next_state) = op.at(state);
    store(call, op.next_state(), next_state);
    random::run(&random, call)
}
