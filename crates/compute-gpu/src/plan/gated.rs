use bytemuck::{Pod, Zeroable};
use compute_core::op::{Activation, Gated, GeluForm, UnaryFunction, UnaryKind};
use compute_core::{DType, Result};

use super::elementwise::{self, Walk};
use super::module::{Family, Module, parameters};
use super::planner::Planner;
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "gated",
    &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/activation.hip"),
        "#define FUNCTIONS(ROW) ",
        UnaryKind::ROWS,
        include_str!("../../kernels/gated.hip"),
    ],
);

/// The kernel takes one chunk at a time, which with two inputs already has two loads under way.
const IN_FLIGHT: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk<3>,
    activation: u64,
}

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
    let walk = Walk::new([&y, &a, &b], 16 / y.dtype.size())?;
    let activation = UnaryFunction::from(op.activation()).kind().code().into();
    let arguments = Arguments { walk, activation };
    walk.launch(planner, (module(y.dtype), "gated"), IN_FLIGHT, &arguments);
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters {
        dtype,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> {
    DType::FLOATS.iter().copied().map(module)
}
