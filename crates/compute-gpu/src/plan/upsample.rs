use bytemuck::{Pod, Zeroable};
use compute_core::op::{Interpolation, Upsample};
use compute_core::{DType, Result};

use super::Planner;
use super::planes::{self, Planes};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stretch {
    len: u64,
    outputs: u64,
    step: f64,
    first: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    x: Planes,
    stretches: [Stretch; 2],
    element_size: u64,
}

pub(super) fn supports(op: &Upsample) -> bool {
    use Interpolation::{Linear, LinearAligned, Nearest};
    matches!(op.interpolation(), Nearest | Linear | LinearAligned)
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Upsample) -> Result<()> {
    let (x, y) = (planner.input(op.x()), planner.output(op.y()));
    let arguments = Arguments {
        x: Planes::of(x),
        stretches: op.stretches().map(|it| Stretch {
            len: it.len as u64,
            outputs: it.outputs as u64,
            step: it.step,
            first: it.first,
        }),
        element_size: x.dtype.size() as u64,
    };
    let kernel = match (op.interpolation(), x.dtype.size()) {
        (Interpolation::Nearest, 8) => (DType::F64, "upsample_nearest"),
        (Interpolation::Nearest, 4) => (DType::F32, "upsample_nearest"),
        (Interpolation::Nearest, _) => (DType::BF16, "upsample_nearest"),
        _ => (x.dtype, "upsample_linear"),
    };
    planes::launch(planner, kernel, y, arguments);
    Ok(())
}
