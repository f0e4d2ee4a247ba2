use compute_core::op::Compare;
use compute_core::{DType, Result};

use super::elementwise::{self, Kernel};
use super::module::{Family, NUMBER, parameters};
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "compare",
    &[
        NUMBER,
        elementwise::SOURCE,
        include_str!("../../kernels/compare.hip"),
    ],
);

const IN_FLIGHT: u32 = 1;

pub(super) fn supports(op: &Compare) -> bool {
    DType::NUMBERS.contains(&op.a().dtype())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Compare) -> Result<()> {
    let (a, b, y) = (
        planner.input(op.a()),
        planner.input(op.b()),
        planner.output(op.y()),
    );
    let [if_less, if_equal, if_greater, negates] = op.comparison().answers();
    let [less, equal, greater] = [if_less, if_equal, if_greater].map(|answer| answer != negates);
    let comparison = if less || greater { u32::from(equal) } else { 2 };
    let [a, b] = if greater { [b, a] } else { [a, b] };
    let kernel = Kernel {
        module: |bricks| module(a.dtype, bricks),
        entry: "compare",
        chunk: if a.dtype.size() < 4 { 16 } else { 32 } / a.dtype.size(),
        in_flight: IN_FLIGHT,
    };
    kernel.launch(planner, [&y, &a, &b], [comparison, negates.into()])
}

fn module(dtype: DType, bricks: bool) -> Module {
    FAMILY.module(Parameters {
        dtype,
        bricks,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 3] {
    [DType::BF16, DType::F32, DType::I64].map(|dtype| module(dtype, false))
}
