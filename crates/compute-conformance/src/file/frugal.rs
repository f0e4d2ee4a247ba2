//! Runs a problem once with two copies of its data at most, where `execute.rs` keeps eight.

use std::hash::{DefaultHasher, Hasher};

use compute_core::op::Operand;
use compute_core::{Buffer, Device, Result};

use crate::execute::{GUARD, UNTOUCHED, check_surroundings, image};
use crate::finding::{Fault, Finding};
use crate::problem::{Problem, operands};
use crate::tensor::{Tensor, UNWRITTEN};

/// The bytes that pass through the host at a time.
const CHUNK: usize = 1 << 20;

/// The row-major bytes of each result, provided that nothing else was written. `problem` must
/// hold the last reference to its data, which is freed as it reaches the device.
pub(super) fn run(problem: Problem, device: &Device) -> Result<Vec<Vec<u8>>, Finding> {
    let Problem { op, data } = problem;
    let mut buffers = Vec::new();
    for (index, (operand, data)) in operands(&op).zip(data).enumerate() {
        let gaps = if index < op.inputs().len() {
            UNWRITTEN
        } else {
            UNTOUCHED
        };
        buffers.push(load(operand, data, gaps, device)?);
    }
    let outputs = buffers.split_off(op.inputs().len());
    let digests = buffers.iter().map(digest).collect::<Result<Vec<_>>>()?;
    let [inputs, targets] = [&buffers, &outputs].map(|list| list.iter().collect::<Vec<_>>());
    device.run(&op, &inputs, &targets)?;
    device.synchronize()?;
    for ((input, buffer), before) in op.inputs().iter().zip(buffers).zip(digests) {
        if digest(&buffer)? != before {
            let detail = format!("the buffer of input `{}` changed", input.name());
            return Err(Finding::new(Fault::InputChanged, detail));
        }
    }
    let unload = |(output, buffer): (&Operand, Buffer)| {
        device.trim()?;
        let result = Tensor::new(**output, buffer.to_vec()?);
        drop(buffer);
        device.trim()?;
        check_surroundings(output, &result)?;
        Ok(result.dense_bytes()?)
    };
    op.outputs().iter().zip(outputs).map(unload).collect()
}

fn load(operand: &Operand, data: Option<Tensor>, gaps: u8, device: &Device) -> Result<Buffer> {
    if data.is_some() || *operand.layout() != operand.layout().to_contiguous() {
        let bytes = image(operand, data.as_ref(), gaps, GUARD)?;
        drop(data);
        return device.upload(&bytes);
    }
    let (size, unwritten) = (operand.buffer_size(), vec![UNWRITTEN; CHUNK]);
    let buffer = device.alloc(size + GUARD)?;
    for start in (0..size).step_by(CHUNK) {
        buffer.write(start, &unwritten[..CHUNK.min(size - start)])?;
    }
    buffer.write(size, &[gaps; GUARD])?;
    Ok(buffer)
}

fn digest(buffer: &Buffer) -> Result<u64> {
    let (mut hasher, mut chunk) = (DefaultHasher::new(), vec![0u8; CHUNK]);
    for start in (0..buffer.size()).step_by(CHUNK) {
        let chunk = &mut chunk[..CHUNK.min(buffer.size() - start)];
        buffer.read(start, chunk)?;
        hasher.write(chunk);
    }
    Ok(hasher.finish())
}
