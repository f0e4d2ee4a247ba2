//! Convolutions of square images, with padding of half the window.

use compute_core::op::{Activation, Conv, Window};
use compute_core::{Op, Result, TensorSpec};

use super::workload::{Request, Sliced, Workload};

pub const WORKLOADS: &[Workload] = &[
    // The shape is batch, channels, side, filters, window and stride.
    conv("conv", |request| Ok(plain(request, 1)?.into())),
    conv("conv_bias_relu", |request| {
        let bias = TensorSpec::contiguous(request.dtype, &request.shape[3..4])?;
        Ok(plain(request, 1)?
            .with_bias(bias)?
            .with_activation(Activation::Relu)
            .into())
    }),
    conv("depthwise", |request| {
        Ok(plain(request, request.shape[1])?.into())
    }),
];

const fn conv(name: &'static str, build: fn(&Request<'_>) -> Result<Op>) -> Workload {
    Workload {
        name,
        by_default: false,
        ranks: &[6],
        sliced: Sliced::First(1),
        gpu_shape: &[32, 128, 28, 128, 3, 1],
        cpu_shape: &[1, 128, 28, 128, 3, 1],
        build,
    }
}

fn plain(request: &Request<'_>, groups: usize) -> Result<Conv> {
    let [batch, channels, side, filters, size, stride] =
        std::array::from_fn(|at| request.shape[at]);
    let windows = [Window {
        stride,
        padding: size / 2,
        ..Window::new(size)
    }; 2];
    let x = request.input(&[batch, channels, side, side])?;
    let weight = request.input(&[filters, channels / groups, size, size])?;
    let y = request.output(&Conv::output_shape(&windows, groups, &x, &weight)?)?;
    Conv::new(&windows, groups, x, weight, y)
}

/// The multiplications and additions, unless there are so few that memory sets the pace.
pub fn operations(op: &Conv) -> Option<f64> {
    let depth: usize = op.weight().shape()[1..].iter().product();
    (op.groups() == 1).then(|| 2.0 * op.y().layout().len() as f64 * depth as f64)
}
