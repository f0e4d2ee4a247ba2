use compute_core::Result;
use compute_core::op::Select;

use super::elementwise::{self, Walk};
use super::module::Family;
use super::{Module, Planner};

static FAMILY: Family = Family {
    name: "select",
    sources: &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/select.hip"),
    ],
    parameters: &["SIZE", "CHUNKS"],
};

const IN_FLIGHT: u32 = 1;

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
    FAMILY.module([size as u32, IN_FLIGHT])
}

pub(super) fn sample_modules() -> impl Iterator<Item = Module> {
    [1, 2, 4, 8].into_iter().map(module)
}
