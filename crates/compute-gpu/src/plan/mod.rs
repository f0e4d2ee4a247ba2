//! Launch plans: from an op and its addresses to commands for the stream. No driver is called.

mod matmul;
mod module;
mod planner;

use compute_core::{Op, Result};
pub(crate) use module::{Module, PRELUDE};
use planner::Planner;
pub(crate) use planner::{Command, Launch, Region, Resources};

/// Whether [`plan`] takes this op. It takes all that it knows once their operands are contiguous.
pub(crate) fn supports(op: &Op) -> bool {
    match op {
        Op::Matmul(op) => matmul::supports(op),
        _ => false,
    }
}

/// The commands that run a supported op on these buffers.
pub(crate) fn plan(
    op: &Op,
    inputs: &[Region],
    outputs: &[Region],
    resources: &mut dyn Resources,
) -> Result<Vec<Command>> {
    let mut planner = Planner {
        resources,
        inputs,
        outputs,
        commands: Vec::new(),
    };
    if let Op::Matmul(op) = op {
        matmul::plan(&mut planner, op)?;
    }
    Ok(planner.commands)
}

/// Modules that between them cover every family, dtype and kind of specialisation.
pub(crate) fn sample_modules() -> Vec<Module> {
    matmul::sample_modules()
}
