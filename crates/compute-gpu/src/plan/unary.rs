use bytemuck::{Pod, Zeroable};
use compute_core::op::{Unary, UnaryFunction, UnaryInPlace, UnaryKind};
use compute_core::{DType, Result};

use super::elementwise::{self, Kernel};
use super::module::{Family, parameters, scalar};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType, costly: bool, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "unary",
    &[
        elementwise::SOURCE,
        kernel_files!("activation", "elementary", "pow", "unary_functions"),
        "#define FUNCTIONS(ROW) ",
        UnaryKind::ROWS,
        include_str!("../../kernels/unary.hip"),
    ],
);

/// On an H100, f32 GELU ran at 99% of a copy with one, 96% with two and 84% with four.
const IN_FLIGHT: u32 = 1;

const COSTLY: [UnaryKind; 5] = [
    UnaryKind::Sin,
    UnaryKind::Cos,
    UnaryKind::Erf,
    UnaryKind::Elu,
    UnaryKind::Powf,
];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Options {
    function: u64,
    options: [[u8; 8]; 2],
}

/// The kernel does not compile unless it has every function of core's table.
pub(super) fn supports(op: &Unary) -> bool {
    DType::FLOATS.contains(&op.y().dtype())
}

pub(super) fn supports_in_place(op: &UnaryInPlace) -> bool {
    DType::FLOATS.contains(&op.y().dtype())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Unary) -> Result<()> {
    let y = planner.output(op.y());
    launch(planner, op.function(), planner.input(op.x()), y)
}

pub(super) fn plan_in_place(planner: &mut Planner<'_>, op: &UnaryInPlace) -> Result<()> {
    let y = planner.output(op.y());
    launch(planner, op.function(), y, y)
}

/// `x` may be `y` itself.
fn launch(planner: &mut Planner<'_>, function: UnaryFunction, x: View, y: View) -> Result<()> {
    let options = Options {
        function: function.kind().code().into(),
        options: function.options().map(|value| scalar(value, y.dtype)),
    };
    let kernel = Kernel {
        module: |bricks| module(y.dtype, COSTLY.contains(&function.kind()), bricks),
        entry: "unary",
        chunk: 16 / y.dtype.size(),
        in_flight: IN_FLIGHT,
    };
    kernel.launch(planner, [&y, &x], options)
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
    let cheap = DType::FLOATS
        .iter()
        .map(|&dtype| module(dtype, false, false));
    cheap
        .chain([DType::BF16, DType::F32, DType::F64].map(|dtype| module(dtype, true, false)))
        .chain([module(DType::BF16, false, true)])
}
