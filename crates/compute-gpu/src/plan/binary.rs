use bytemuck::{Pod, Zeroable};
use compute_core::op::{BinaryFunction, BinaryKind};
use compute_core::{DType, Result};

use super::elementwise::{self, Walk};
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};

parameters! {
    struct Parameters { dtype: DType, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "binary",
    &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        "#define FUNCTIONS(ROW) ",
        BinaryKind::ROWS,
        include_str!("../../kernels/binary.hip"),
    ],
);

/// With two inputs, one chunk already has two loads under way.
const IN_FLIGHT: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk<3>,
    function: u64,
}

/// `a` may be `y` itself.
pub(super) fn plan(
    planner: &mut Planner<'_>,
    function: BinaryFunction,
    [a, b, y]: [View; 3],
) -> Result<()> {
    let function = function.kind().code().into();
    let walk = Walk::new([&y, &a, &b], 16 / y.dtype.size())?;
    walk.launch(
        planner,
        (module(y.dtype), "binary"),
        IN_FLIGHT,
        &Arguments { walk, function },
    );
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters {
        dtype,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules() -> impl Iterator<Item = Module> {
    DType::FLOATS.iter().copied().map(module)
}
