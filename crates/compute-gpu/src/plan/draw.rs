//! Random numbers from a state in device memory, by the kernel of `random.hip`.

use compute_core::Result;
use compute_core::op::Draw;

use super::planner::Planner;
use super::random;

pub(super) fn supports(op: &Draw) -> bool {
    let states = [op.state(), op.next_state()];
    states.iter().all(|state| state.layout().is_contiguous()) && random::supports(&op.at([0; 2]).0)
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Draw) -> Result<()> {
    let states = [planner.input(op.state()), planner.output(op.next_state())];
    random::launch(planner, &op.at([0; 2]).0, states.map(|it| it.address()))
}
