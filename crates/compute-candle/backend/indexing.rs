//! Gathers and scatters. In candle, the largest index of a dtype reads zeros and writes nothing.

use compute_dispatch::compute_core::op::{GatherAlong, ScatterAlong};
use compute_dispatch::{DType, Tensor, TensorSpec};

use super::{unsupported, CudaDevice};
use crate::{Layout, Result};

/// The indices in a dtype that our ops take, and that largest one.
fn with_padding(indices: Tensor) -> Result<(Tensor, Option<i64>)> {
    Ok(match indices.dtype() {
        DType::U8 => (indices.cast(DType::I32)?, Some(u8::MAX.into())),
        DType::I16 => (indices.cast(DType::I32)?, Some(i16::MAX.into())),
        DType::U32 => (indices, Some(u32::MAX.into())),
        DType::I32 => (indices, Some(i32::MAX.into())),
        DType::I64 => (indices, Some(i64::MAX)),
        other => return Err(unsupported(format!("indices of {other}"))),
    })
}

/// A vector of indices, laid along `axis` of a table.
pub(super) fn along(axis: usize, table: &Layout, indices: Tensor) -> Result<Tensor> {
    let mut shape = vec![1; table.dims().len()];
    shape[axis] = indices.len();
    Ok(indices.reshape(&shape)?)
}

pub(super) fn gather(
    device: &CudaDevice,
    table: &Tensor,
    axis: usize,
    indices: Tensor,
) -> Result<Tensor> {
    let ((indices, padding), mut shape) = (with_padding(indices)?, table.shape().to_vec());
    shape[axis] = indices.shape()[axis];
    let y = device.unwritten(table.dtype(), &shape)?;
    let op = GatherAlong::new(axis, table.spec(), indices.spec(), y.spec())?.with_padding(padding);
    y.device().run(
        &op.into(),
        &[table.buffer(), indices.buffer()],
        &[y.buffer()],
    )?;
    Ok(y)
}

pub(super) fn set(table: &Tensor, axis: usize, indices: Tensor, x: &Tensor) -> Result<()> {
    scatter(ScatterAlong::new, table, axis, indices, x)
}

pub(super) fn add(table: &Tensor, axis: usize, indices: Tensor, x: &Tensor) -> Result<()> {
    scatter(ScatterAlong::adding, table, axis, indices, x)
}

type Describe =
    fn(usize, TensorSpec, TensorSpec, TensorSpec) -> compute_dispatch::Result<ScatterAlong>;

fn scatter(
    describe: Describe,
    table: &Tensor,
    axis: usize,
    indices: Tensor,
    x: &Tensor,
) -> Result<()> {
    let (indices, padding) = with_padding(indices)?;
    let op = describe(axis, x.spec(), indices.spec(), table.spec())?.with_padding(padding);
    Ok(table.device().run(
        &op.into(),
        &[x.buffer(), indices.buffer()],
        &[table.buffer()],
    )?)
}
