use compute_core::Result;
use compute_core::op::Select;

use super::elementwise::{self, Walk};
use super::module::{Family, parameters};
use super::{Module, Planner, copy};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { size: usize, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "select",
    &[
        elementwise::SHIFTED,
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
    let walk = Walk::new([&y, &condition, &a, &b], 16 / y.dtype.size())?;
    walk.launch(
        planner,
        (module(y.dtype.size()), "choose"),
        IN_FLIGHT,
        &walk,
    );
    Ok(())
}

fn module(size: usize) -> Module {
    FAMILY.module(Parameters {
        size,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    [1, 2, 4, 8].into_iter().map(module)
}
