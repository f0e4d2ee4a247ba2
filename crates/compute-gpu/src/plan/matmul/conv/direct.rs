//! A pass in which each thread reads its own windows.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{Conv, ConvPass};
use compute_core::{DType, Result};

use crate::plan::Planner;
use crate::plan::matmul::argument::activation_code;
use crate::plan::planes::{self, Planes, Sweep};
use crate::plan::planner::View;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    x: Planes,
    weight: Planes,
    sweeps: [Sweep; 2],
    bias: u64,
    bias_stride: i64,
    channels: u64,
    bias_is_real: u32,
    activation: u32,
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Conv, pass: &ConvPass) -> Result<()> {
    let bias = op.bias().map(|bias| planner.input(bias));
    let arguments = Arguments {
        x: Planes::of(View {
            layout: &pass.x,
            ..planner.input(op.x())
        }),
        weight: Planes::of(View {
            layout: &pass.weight,
            ..planner.input(op.weight())
        }),
        sweeps: [pass.down.into(), pass.across.into()],
        bias: bias.map_or(0, |bias| bias.address()),
        bias_stride: bias.map_or(0, |bias| bias.stride(0)),
        channels: pass.x.shape()[2] as u64,
        bias_is_real: bias.is_some_and(|bias| bias.dtype == DType::F32).into(),
        activation: activation_code(op.activation())?.into(),
    };
    let y = View {
        layout: &pass.y,
        ..planner.output(op.y())
    };
    planes::launch(planner, (y.dtype, "conv_direct"), y, arguments);
    Ok(())
}
