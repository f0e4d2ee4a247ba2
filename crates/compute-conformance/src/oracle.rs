//! Asks the reference backend what is right.

use compute_core::{DType, Error, Op, Result, TensorSpec};

use crate::Case;
use crate::contract::Allowed;
use crate::tensor::{dense, padded};

/// A contiguous f64 tensor. An op on these gives its result unrounded.
pub(crate) fn wide(shape: &[usize]) -> Result<TensorSpec> {
    TensorSpec::contiguous(DType::F64, shape)
}

/// Runs an op on [`wide`] operands. `data` is its inputs, then its output if it reads that.
pub(crate) fn evaluate(op: impl Into<Op>, data: &[&[f64]]) -> Result<Vec<f64>> {
    let data: Vec<&[u8]> = data
        .iter()
        .map(|&data| bytemuck::cast_slice(data))
        .collect();
    Ok(bytemuck::pod_collect_to_vec(&run(&op.into(), &data)?))
}

/// The reference's own result, bit for bit.
pub(crate) fn same_bits(case: &Case) -> Result<Vec<Allowed>> {
    let mut parts = case.to_parts();
    for part in &mut parts.list {
        part.placement = dense(&part.placement);
    }
    let data = case.data().iter().map(|tensor| tensor.dense_bytes());
    let data = data.collect::<Result<Vec<_>>>()?;
    let data: Vec<&[u8]> = data.iter().map(Vec::as_slice).collect();
    let bytes = run(parts.assemble()?.op(), &data)?;
    let elements = bytes.chunks(case.op().outputs()[0].dtype().size());
    Ok(elements.map(|bits| Allowed::Bits(padded(bits))).collect())
}

fn run(op: &Op, data: &[&[u8]]) -> Result<Vec<u8>> {
    let device = compute_reference::device();
    let buffers = data.iter().map(|bytes| device.upload(bytes));
    let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
    if !op.reads_outputs() {
        buffers.push(device.alloc(op.outputs()[0].buffer_size())?);
    }
    let buffers: Vec<_> = buffers.iter().collect();
    let (inputs, outputs) = buffers.split_at(op.inputs().len());
    match device.run(op, inputs, outputs) {
        // The other rows are still defined.
        Ok(()) | Err(Error::IndexOutOfRange) => outputs[0].to_vec(),
        Err(error) => Err(error),
    }
}
