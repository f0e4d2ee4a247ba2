use compute_core::op::{Binary, BinaryFunction, BinaryInPlace, BinaryKind, IntegerBinary};
use compute_core::{DType, Result};

use super::elementwise::{self, Kernel};
use super::module::{Family, NUMBER, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType, costly: bool, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "binary",
    &[
        NUMBER,
        elementwise::SOURCE,
        kernel_files!("activation", "elementary", "pow", "binary_functions"),
        "#define FUNCTIONS(ROW) ",
        BinaryKind::ROWS,
        include_str!("../../kernels/binary.hip"),
    ],
);

/// With two inputs, one chunk already has two loads under way.
const IN_FLIGHT: u32 = 1;

/// The kernel does not compile unless it has every function of core's table.
pub(super) fn supports(op: &Binary) -> bool {
    DType::FLOATS.contains(&op.y().dtype())
}

pub(super) fn supports_in_place(op: &BinaryInPlace) -> bool {
    DType::FLOATS.contains(&op.y().dtype())
}

pub(super) fn supports_integers(op: &IntegerBinary) -> bool {
    DType::INTEGERS.contains(&op.y().dtype())
}

pub(super) fn plan_integers(planner: &mut Planner<'_>, op: &IntegerBinary) -> Result<()> {
    let views = [
        planner.input(op.a()),
        planner.input(op.b()),
        planner.output(op.y()),
    ];
    launch(planner, op.function(), views)
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Binary) -> Result<()> {
    let y = planner.output(op.y());
    launch(
        planner,
        op.function(),
        [planner.input(op.a()), planner.input(op.b()), y],
    )
}

pub(super) fn plan_in_place(planner: &mut Planner<'_>, op: &BinaryInPlace) -> Result<()> {
    let y = planner.output(op.y());
    launch(planner, op.function(), [y, planner.input(op.b()), y])
}

/// `a` may be `y` itself.
fn launch(planner: &mut Planner<'_>, function: BinaryFunction, [a, b, y]: [View; 3]) -> Result<()> {
    let costly = function == BinaryFunction::Pow && !y.dtype.is_integer();
    let kernel = Kernel {
        module: |bricks| module(y.dtype, costly, bricks),
        entry: "binary",
        chunk: 16 / y.dtype.size(),
        in_flight: IN_FLIGHT,
    };
    kernel.launch(planner, [&y, &a, &b], u64::from(function.kind().code()))
}

fn module(dtype: DType, costly: bool, bricks: bool) -> Module {
    FAMILY.module(Parameters {
        dtype,
        costly,
        bricks,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    let dtypes = DType::FLOATS.iter().chain(&[DType::U8, DType::I64]);
    dtypes.map(|&dtype| module(dtype, false, false)).chain([
        module(DType::F32, true, false),
        module(DType::F32, false, true),
    ])
}
