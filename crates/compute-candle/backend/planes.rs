//! candle's options for convolution, pooling and upsampling.

use compute_dispatch::compute_core::op::Upsample;
use compute_dispatch::{ConvOptions, Interpolation, PoolOptions, Tensor};

use super::CudaDevice;
use crate::Result;

pub(super) fn conv(stride: usize, padding: usize, dilation: usize) -> ConvOptions<'static> {
    ConvOptions::new()
        .stride(stride)
        .padding(padding)
        .dilation(dilation)
}

pub(super) fn conv_transpose(
    x: &Tensor,
    weight: &Tensor,
    [stride, padding, dilation, extra]: [usize; 4],
) -> Result<Tensor> {
    Ok(x.conv_transpose(
        weight,
        conv(stride, padding, dilation).output_padding(extra),
    )?)
}

pub(super) fn pool(size: (usize, usize), stride: (usize, usize)) -> PoolOptions {
    PoolOptions::new([size.0, size.1]).stride([stride.0, stride.1])
}

pub(super) fn bilinear(
    device: &CudaDevice,
    x: &Tensor,
    size: [usize; 2],
    aligns_corners: bool,
    factors: Option<(f64, f64)>,
) -> Result<Tensor> {
    if aligns_corners {
        return Ok(x.upsample(size, Interpolation::LinearAligned)?);
    }
    let Some((down, across)) = factors else {
        return Ok(x.upsample(size, Interpolation::Linear)?);
    };
    let y = device.unwritten(x.dtype(), &[&x.shape()[..2], &size].concat())?;
    let op =
        Upsample::new(Interpolation::Linear, x.spec(), y.spec())?.with_factors(&[down, across])?;
    y.device().run(&op.into(), &[x.buffer()], &[y.buffer()])?;
    Ok(y)
}
