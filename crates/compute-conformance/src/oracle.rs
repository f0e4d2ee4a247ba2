//! Asks the reference backend what is right.

use compute_core::{DType, Error, Op, Result, TensorSpec};

use crate::contract::Allowed;
use crate::family::{Bounds, Family, Specs};
use crate::problem::{Problem, is_read, operands};
use crate::tensor::{dense, padded};

/// A contiguous f64 tensor. An op on these gives its result unrounded.
pub(crate) fn wide(shape: &[usize]) -> Result<TensorSpec> {
    TensorSpec::contiguous(DType::F64, shape)
}

/// Runs an op on [`wide`] operands. `data` is its inputs, then any output that it reads.
pub(crate) fn evaluate(op: impl Into<Op>, data: &[&[f64]]) -> Result<Vec<f64>> {
    let data: Vec<&[u8]> = data
        .iter()
        .map(|&data| bytemuck::cast_slice(data))
        .collect();
    Ok(bytemuck::pod_collect_to_vec(&run(&op.into(), &data)?[0]))
}

/// The reference's own results, bit for bit.
pub(crate) fn same_bits<F: Family>(family: &F, problem: &Problem) -> Result<Bounds> {
    let find = |name: &str| operands(&problem.op).find(|operand| operand.name() == name);
    let options = family.options().expect("a problem's op has options");
    let op = F::build(&options, &Specs(&|name| Some(dense(find(name)?))))?;
    let data = problem.read().map(|(_, tensor)| tensor.dense_bytes());
    let data = data.collect::<Result<Vec<_>>>()?;
    let data: Vec<&[u8]> = data.iter().map(Vec::as_slice).collect();
    let results = run(&op, &data)?.into_iter().zip(op.outputs());
    let bounds = results.map(|(bytes, output)| {
        let elements = bytes.chunks(output.dtype().size());
        elements.map(|bits| Allowed::Bits(padded(bits))).collect()
    });
    Ok(bounds.collect())
}

fn run(op: &Op, data: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
    let (device, mut data) = (compute_reference::device(), data.iter());
    let buffers = operands(op).enumerate().map(|(index, operand)| {
        match is_read(op, index).then(|| data.next()).flatten() {
            Some(bytes) => device.upload(bytes),
            None => device.alloc(operand.buffer_size()),
        }
    });
    let buffers = buffers.collect::<Result<Vec<_>>>()?;
    let buffers: Vec<_> = buffers.iter().collect();
    let (inputs, outputs) = buffers.split_at(op.inputs().len());
    match device.run(op, inputs, outputs) {
        // The other rows are still defined.
        Ok(()) | Err(Error::IndexOutOfRange) => outputs.iter().map(|y| y.to_vec()).collect(),
        Err(error) => Err(error),
    }
}
