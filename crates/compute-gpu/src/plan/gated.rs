use compute_core::op::{Activation, Gated, GeluForm, UnaryFunction, UnaryKind};
use compute_core::{DType, Result};

use super::elementwise::{self, Kernel};
use super::module::{Family, Module, parameters};
use super::planner::Planner;
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "gated",
    &[
        elementwise::SOURCE,
        include_str!("../../kernels/activation.hip"),
        "#define FUNCTIONS(ROW) ",
        UnaryKind::ROWS,
        include_str!("../../kernels/gated.hip"),
    ],
);

/// The kernel takes one chunk at a time, which with two inputs already has two loads under way.
const IN_FLIGHT: u32 = 1;

pub(super) fn supports(op: &Gated) -> bool {
    use Activation::{Gelu, Relu, Silu};
    matches!(
        op.activation(),
        Gelu(GeluForm::Erf | GeluForm::Tanh) | Relu | Silu
    )
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Gated) -> Result<()> {
    let (a, b) = (planner.input(op.a()), planner.input(op.b()));
    let y = planner.output(op.y());
    let activation = u64::from(UnaryFunction::from(op.activation()).kind().code());
    let kernel = Kernel {
        module: |bricks| module(y.dtype, bricks),
        entry: "gated",
        chunk: 16 / y.dtype.size(),
        in_flight: IN_FLIGHT,
    };
    kernel.launch(planner, [&y, &a, &b], activation)
}

fn module(dtype: DType, bricks: bool) -> Module {
    FAMILY.module(Parameters {
        dtype,
        bricks,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> {
    DType::FLOATS.iter().map(|&dtype| module(dtype, false))
}
