use bytemuck::{Pod, Zeroable};
use compute_core::op::Compare;
use compute_core::{DType, Result};

use super::elementwise::{self, Walk};
use super::module::{Family, NUMBER, parameters};
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "compare",
    &[
        NUMBER,
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/compare.hip"),
    ],
);

const IN_FLIGHT: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk<3>,
    answers: [u32; 4],
}

pub(super) fn supports(op: &Compare) -> bool {
    DType::NUMBERS.contains(&op.a().dtype())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Compare) -> Result<()> {
    let (a, b, y) = (
        planner.input(op.a()),
        planner.input(op.b()),
        planner.output(op.y()),
    );
    let walk = Walk::new([&y, &a, &b], 16 / a.dtype.size())?;
    let answers = op.comparison().answers().map(u32::from);
    walk.launch(
        planner,
        (module(a.dtype), "compare"),
        IN_FLIGHT,
        &Arguments { walk, answers },
    );
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters {
        dtype,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 3] {
    [DType::BF16, DType::F32, DType::I64].map(module)
}
