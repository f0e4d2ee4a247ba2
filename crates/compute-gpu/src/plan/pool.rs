use bytemuck::{Pod, Zeroable};
use compute_core::Result;
use compute_core::op::{Pool, Pooling};

use super::Planner;
pub(super) use super::planes::sample_modules;
use super::planes::{self, Planes, Sweep};

/// In the order of the kernel's numbers for them.
const POOLINGS: [Pooling; 3] = [
    Pooling::Max,
    Pooling::Average,
    Pooling::AverageWithoutPadding,
];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    x: Planes,
    sweeps: [Sweep; 2],
    pooling: u64,
}

pub(super) fn supports(op: &Pool) -> bool {
    POOLINGS.contains(&op.pooling())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Pool) -> Result<()> {
    let (x, y) = (planner.input(op.x()), planner.output(op.y()));
    let code = POOLINGS.iter().position(|&known| known == op.pooling());
    let arguments = Arguments {
        x: Planes::of(x),
        sweeps: op.sweeps().map(Sweep::from),
        pooling: code.ok_or_else(|| planner.unsupported(op.pooling()))? as u64,
    };
    planes::launch(planner, (x.dtype, "pool"), y, arguments);
    Ok(())
}
