//! Faults that users of other libraries have reported, each as a function of a device.
//!
//! `tests/traps.rs` runs every one on every backend.
#![allow(missing_docs, reason = "each function is named for its fault")]

pub mod arithmetic;
pub mod attention;
pub mod device;
pub mod huge;
pub mod layout;
pub mod numerical;
pub mod positions;
pub mod quantized;
pub mod ranking;
pub mod windows;

use compute_conformance::Case;
use compute_core::op::{Matmul, Norm, NormKind};
use compute_core::{DType, Device, Op, Result, Scalar, TensorSpec};

fn spec(dtype: DType, shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(dtype, shape).expect("the shape is within the limits")
}

fn layer_norm(x: TensorSpec) -> Result<Norm> {
    Norm::new(NormKind::Layer, 1e-5, x, spec(x.dtype(), x.shape()))
}

fn matmul(a: TensorSpec, b: TensorSpec) -> Result<Matmul> {
    let y = spec(a.dtype(), &Matmul::output_shape(a.shape(), b.shape())?);
    Matmul::new(a, b, y)
}

/// Values between -2 and 2 that fill their mantissas, and do not repeat.
fn varied(count: usize) -> Vec<f64> {
    let value = |index| 2.0 * (index as f64 * 0.7 + 0.3).sin();
    (0..count).map(value).collect()
}

fn encode(dtype: DType, values: &[f64]) -> Vec<u8> {
    let element = |&value| {
        Scalar::Float(value)
            .to_bytes(dtype)
            .into_iter()
            .take(dtype.size())
    };
    values.iter().flat_map(element).collect()
}

fn decode(dtype: DType, bytes: &[u8]) -> Vec<f64> {
    let elements = bytes.chunks(dtype.size());
    let values = elements.filter_map(|element| Scalar::from_bytes(dtype, element));
    values.map(Scalar::to_f64).collect()
}

/// Runs `op` into an output full of NaN, checks it against the contract, and gives the result.
/// Each of `inputs` is an operand's whole buffer.
fn run(device: &Device, op: impl Into<Op>, inputs: &[&[f64]]) -> Result<Vec<f64>> {
    let op = op.into();
    let pairs = op.inputs().iter().zip(inputs);
    let bytes: Vec<_> = pairs
        .map(|(input, values)| encode(input.dtype(), values))
        .collect();
    let buffers = bytes.iter().map(|bytes| device.upload(bytes));
    let buffers = buffers.collect::<Result<Vec<_>>>()?;
    let y = &op.outputs()[0];
    let output = device.upload(&encode(y.dtype(), &vec![f64::NAN; y.layout().len()]))?;
    device.run(&op, &buffers.iter().collect::<Vec<_>>(), &[&output])?;
    let result = decode(y.dtype(), &output.to_vec()?);
    if let Err(failure) = Case::new(op, bytes)?.check(device) {
        panic!("{failure}");
    }
    Ok(result)
}

#[track_caller]
fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert!(
            (got - expected).abs() <= tolerance,
            "element {index} is {got}, not {expected}"
        );
    }
}
