use bytemuck::{Pod, Zeroable};
use compute_core::op::{GeluForm, UnaryFunction};
use compute_core::{DType, Result};

use super::elementwise::{self, Walk};
use super::module::{Family, parameters, scalar};
use super::planner::View;
use super::{Module, Planner};

parameters! {
    struct Parameters { dtype: DType, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "unary",
    &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/activation.hip"),
        include_str!("../../kernels/unary.hip"),
    ],
);

/// On an H100, f32 GELU ran at 99% of a copy with one, 96% with two and 84% with four.
const IN_FLIGHT: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk<2>,
    function: u64,
    scale: [u8; 8],
    shift: [u8; 8],
}

/// The kernel's number for a function, then the scale and shift of an affine one.
fn encode(function: UnaryFunction) -> Option<(u64, f64, f64)> {
    let code = match function {
        UnaryFunction::Gelu(GeluForm::Erf) => 0,
        UnaryFunction::Gelu(GeluForm::Tanh) => 1,
        UnaryFunction::Exp => 2,
        UnaryFunction::Sqrt => 3,
        UnaryFunction::Tanh => 4,
        UnaryFunction::Silu => 5,
        UnaryFunction::Relu => 6,
        UnaryFunction::Affine { scale, shift } => return Some((7, scale, shift)),
        _ => return None,
    };
    Some((code, 1.0, 0.0))
}

pub(super) fn supports(function: UnaryFunction) -> bool {
    encode(function).is_some()
}

/// `x` may be `y` itself.
pub(super) fn plan(
    planner: &mut Planner<'_>,
    function: UnaryFunction,
    x: View,
    y: View,
) -> Result<()> {
    let (function, scale, shift) = encode(function).ok_or_else(|| planner.unsupported(function))?;
    let walk = Walk::new([&y, &x], 16 / y.dtype.size())?;
    let [scale, shift] = [scale, shift].map(|value| scalar(value, y.dtype));
    let arguments = Arguments {
        walk,
        function,
        scale,
        shift,
    };
    walk.launch(planner, (module(y.dtype), "unary"), IN_FLIGHT, &arguments);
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
