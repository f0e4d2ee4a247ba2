use compute_core::Result;
use compute_core::op::Select;

use super::elementwise::{self, Kernel};
use super::module::{Family, parameters};
use super::{Module, Planner, copy};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { size: usize, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "select",
    &[
        elementwise::SOURCE,
        include_str!("../../kernels/select.hip"),
    ],
);

const IN_FLIGHT: u32 = 1;

pub(super) fn supports(op: &Select) -> bool {
    copy::SIZES.contains(&op.y().dtype().size())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Select) -> Result<()> {
    let [condition, a, b] = [op.condition(), op.a(), op.b()].map(|input| planner.input(input));
    let y = planner.output(op.y());
    let kernel = Kernel {
        module: |bricks| module(y.dtype.size(), bricks),
        entry: "choose",
        chunk: 16 / y.dtype.size(),
        in_flight: IN_FLIGHT,
    };
    kernel.launch(planner, [&y, &condition, &a, &b], ())
}

fn module(size: usize, bricks: bool) -> Module {
    FAMILY.module(Parameters {
        size,
        bricks,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    [1, 2, 4, 8]
        .into_iter()
        .map(|size| module(size, false))
        .chain([module(2, true)])
}
