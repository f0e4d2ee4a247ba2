//! Launch plans: from an op and its addresses to commands for the stream. No driver is called.

mod binary;
mod cast;
mod copy;
mod draw;
mod elementwise;
mod gather;
mod gemm;
mod indices;
mod matmul;
mod module;
mod norm;
mod planner;
mod random;
mod reduce;
mod rows;
mod select;
mod softmax;
#[cfg(test)]
mod test_card;
mod unary;

use compute_core::{Op, Result};
pub(crate) use gemm::plan_gemm;
pub(crate) use module::{Module, PRELUDE};
use planner::Planner;
pub(crate) use planner::{Command, Plan, Region, Resources};

use crate::abilities::Abilities;

/// Whether [`plan`] takes this op. It takes all that it knows once their operands are contiguous.
pub(crate) fn supports(op: &Op) -> bool {
    match op {
        Op::Copy(_) | Op::Cast(_) | Op::Fill(_) | Op::Select(_) => true,
        Op::Random(op) => random::supports(op),
        Op::Draw(op) => draw::supports(op),
        // Their kernels do not compile unless they have every function of core's tables.
        Op::Unary(_) | Op::UnaryInPlace(_) | Op::Binary(_) | Op::BinaryInPlace(_) => true,
        Op::Norm(op) => norm::supports(op),
        Op::Softmax(op) => softmax::supports(op),
        Op::Reduce(op) => reduce::supports(op),
        Op::Gather(op) => gather::supports(op.table(), op.y()),
        Op::Scatter(op) => gather::supports(op.y(), op.x()),
        Op::Matmul(op) => matmul::supports(op),
        Op::WideningMatmul(op) => matmul::supports(op.matmul()),
        _ => false,
    }
}

/// Adds to `plan` the commands that run a supported op on these buffers.
pub(crate) fn plan(
    op: &Op,
    inputs: &[Region],
    outputs: &[Region],
    resources: &mut dyn Resources,
    plan: &mut Plan,
) -> Result<()> {
    let mut planner = Planner {
        resources,
        inputs,
        outputs,
        plan,
    };
    plan_op(&mut planner, op)
}

fn plan_op(planner: &mut Planner<'_>, op: &Op) -> Result<()> {
    let y = planner.output(&op.outputs()[0]);
    match op {
        Op::Copy(op) => copy::plan_copy(planner, planner.input(op.x()), y),
        Op::Cast(op) => cast::plan_cast(planner, planner.input(op.x()), y),
        Op::Fill(op) => copy::plan_fill(planner, op.value(), y),
        Op::Random(op) => random::plan(planner, op),
        Op::Draw(op) => draw::plan(planner, op),
        Op::Unary(op) => unary::plan(planner, op.function(), planner.input(op.x()), y),
        Op::UnaryInPlace(op) => unary::plan(planner, op.function(), y, y),
        Op::Binary(op) => {
            let (a, b) = (planner.input(op.a()), planner.input(op.b()));
            binary::plan(planner, op.function(), [a, b, y])
        }
        Op::BinaryInPlace(op) => {
            binary::plan(planner, op.function(), [y, planner.input(op.b()), y])
        }
        Op::Select(op) => select::plan(planner, op),
        Op::Norm(op) => norm::plan(planner, op),
        Op::Softmax(op) => softmax::plan(planner, op),
        Op::Reduce(op) => reduce::plan(planner, op),
        Op::Gather(op) => gather::plan_gather(planner, op),
        Op::Scatter(op) => gather::plan_scatter(planner, op),
        Op::Matmul(op) => matmul::plan(planner, op),
        Op::WideningMatmul(op) => matmul::plan(planner, op.matmul()),
        _ => Err(planner.unsupported(op.name())),
    }
}

/// Modules that between them cover every family, dtype and kind of specialisation.
pub(crate) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
    let mut modules = vec![gather::module()];
    modules.extend(copy::sample_modules());
    modules.extend(cast::sample_modules());
    modules.extend(random::sample_modules());
    modules.extend(unary::sample_modules());
    modules.extend(binary::sample_modules());
    modules.extend(select::sample_modules());
    modules.extend(norm::sample_modules());
    modules.extend(softmax::sample_modules());
    modules.extend(reduce::sample_modules());
    modules.extend(matmul::sample_modules(abilities));
    modules
}
