//! Inputs that would be far larger than their memory if their broadcast were expanded.

use compute_core::op::{Matmul, Reduce, Reduction};
use compute_core::{DType, Device, Error, Layout, Op, Result, TensorSpec};

use crate::picky;

fn floats(shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(DType::F32, shape).unwrap()
}

/// Runs `op` on small integers, whose sums are exact in any order.
fn results(device: &Device, op: &Op) -> Result<Vec<f32>> {
    let upload = |len| device.upload(&(0..len).map(|i| (i % 11) as f32).collect::<Vec<_>>());
    let inputs = op.inputs().iter().map(|x| upload(x.layout().extent()));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    device.run_new(op, &inputs.iter().collect::<Vec<_>>())?[0].to_vec()
}

fn assert_equals_the_cpu(device: &Device, op: impl Into<Op>) -> Result<()> {
    let (op, cpu) = (op.into(), compute_dispatch::device("cpu")?);
    assert!(results(device, &op)? == results(&cpu, &op)?, "{op}");
    Ok(())
}

fn product(a: TensorSpec, b: TensorSpec) -> Result<Matmul> {
    Matmul::new(a, b, floats(&Matmul::output_shape(a.shape(), b.shape())?))
}

fn row_sums(rows: usize, width: usize) -> Result<Reduce> {
    let x = TensorSpec::new(DType::F32, Layout::new(0, &[rows, width], &[0, 1])?);
    Reduce::new(Reduction::Sum, 1, x, floats(&[rows]))
}

#[test]
fn the_reference_expands_a_shared_matrix_for_each_batch() -> Result<()> {
    let reference = compute_dispatch::device("reference")?;
    let op = product(floats(&[512, 1, 768]), floats(&[768, 3072]))?;
    assert_equals_the_cpu(&reference, op)?;
    assert_equals_the_cpu(&reference, row_sums(2048, 4096)?)
}

#[test]
fn staging_cuts_an_op_whose_broadcast_is_refused() -> Result<()> {
    let device = picky::device(picky::plain_ops);
    // The last piece is shorter.
    let shared = product(floats(&[67, 1, 512]), floats(&[512, 512]))?;
    assert_equals_the_cpu(&device, shared.with_bias(floats(&[512]))?)?;
    // One step of the first axis is still too large.
    let grouped = product(floats(&[2, 50, 1, 512]), floats(&[2, 1, 512, 512]))?;
    assert_equals_the_cpu(&device, grouped)?;
    assert_equals_the_cpu(&device, row_sums(4001, 4096)?)
}

#[test]
fn staging_keeps_a_broadcast_that_is_taken() -> Result<()> {
    let device = picky::device(|op| match op {
        Op::Matmul(op) => op.b().layout().strides().last() == Some(&1),
        other => matches!(other, Op::Copy(_)),
    });
    let b = TensorSpec::new(DType::F32, Layout::new(0, &[512, 512], &[1, 512])?);
    let op = product(floats(&[64, 1, 512]), b)?;
    assert_equals_the_cpu(&device, op.clone())?;

    let (op, zeros) = (op.into(), device.alloc(b.buffer_size())?);
    let (graph, _) = device.record::<_, Error>(|| device.run_new(&op, &[&zeros, &zeros]))?;
    let written = graph.ops().map(|op| (op.name(), op.outputs()[0].shape()));
    let expected: [(_, &[_]); 2] = [("copy", &[1, 512, 512]), ("matmul", &[64, 1, 512])];
    assert_eq!(written.collect::<Vec<_>>(), expected);
    Ok(())
}
