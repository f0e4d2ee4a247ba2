//! Seeded operands, and running an op on them.

use std::process::Command;

use compute_core::op::{Operand, philox};
use compute_core::{Buffer, DType, Device, Layout, Op, Scalar, TensorSpec};
use compute_cpu::SimdLevel;

pub fn devices() -> Vec<Device> {
    let levels = SimdLevel::available().into_iter();
    levels
        .map(|level| compute_cpu::device_at(level).unwrap())
        .collect()
}

pub fn with_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
    pool.build().unwrap().install(work)
}

/// Runs one test in a process of its own, with these environment variables.
pub fn rerun(test: &str, variables: &[(&str, &str)]) {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args([test, "--test-threads=1"])
        .envs(variables.iter().copied());
    let printed = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

/// How a tensor's last two axes lie in memory.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Rows,
    Columns,
    /// Rows, with an offset and a gap after each.
    Padded,
    /// Every other element, from the end backwards.
    Scattered,
}

pub fn spec(dtype: DType, shape: &[usize], order: Order) -> TensorSpec {
    let last = shape.len() - 1;
    let mut stored = shape.to_vec();
    let layout = match order {
        Order::Rows => Layout::contiguous(shape),
        Order::Columns => {
            stored.swap(last - 1, last);
            Layout::contiguous(&stored)
                .unwrap()
                .transpose(last - 1, last)
        }
        Order::Padded => {
            stored[last] += 3;
            Layout::contiguous(&stored)
                .unwrap()
                .narrow(last, 1, shape[last])
        }
        Order::Scattered => {
            let dense = Layout::contiguous(shape).unwrap();
            let strides: Vec<_> = dense.strides().iter().map(|stride| -2 * stride).collect();
            Layout::new(2 * (dense.len() - 1), shape, &strides)
        }
    };
    TensorSpec::new(dtype, layout.unwrap())
}

/// The contents of an op's buffers, gaps included: its inputs, then its outputs.
pub struct Data(Vec<Vec<u8>>);

impl Data {
    /// Each element is `value` of a random fraction in [0, 1).
    pub fn new(op: &Op, value: impl Fn(f64) -> f64) -> Self {
        let fill = |(seed, operand): (u64, &Operand)| {
            let dtype = operand.dtype();
            let mut bytes = vec![0; operand.buffer_size()];
            for (index, element) in (0..).zip(bytes.chunks_mut(dtype.size())) {
                let fraction = f64::from(philox(seed, index)[0]) / 2f64.powi(32);
                let value = Scalar::Float(value(fraction)).to_bytes(dtype);
                element.copy_from_slice(&value[..dtype.size()]);
            }
            bytes
        };
        Self(
            (0..)
                .zip(op.inputs().iter().chain(op.outputs()))
                .map(fill)
                .collect(),
        )
    }

    /// The whole of every output buffer after `op` has run.
    pub fn run(&self, device: &Device, op: &Op) -> Vec<f64> {
        let buffers: Vec<Buffer> = self
            .0
            .iter()
            .map(|bytes| device.upload(bytes).unwrap())
            .collect();
        let buffers: Vec<&Buffer> = buffers.iter().collect();
        let (inputs, outputs) = buffers.split_at(op.inputs().len());
        device.run(op, inputs, outputs).unwrap();
        let mut values = Vec::new();
        for (operand, buffer) in op.outputs().iter().zip(outputs) {
            let (dtype, bytes) = (operand.dtype(), buffer.to_vec::<u8>().unwrap());
            let decode = |element| Scalar::from_bytes(dtype, element).unwrap().to_f64();
            values.extend(bytes.chunks(dtype.size()).map(decode));
        }
        values
    }
}

#[track_caller]
pub fn assert_within(tolerance: f64, got: &[f64], expected: &[f64], device: &Device, op: &Op) {
    assert_eq!(got.len(), expected.len());
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        let close =
            got == expected || (got - expected).abs() <= tolerance * expected.abs().max(1.0);
        let name = &device.info().name;
        assert!(
            close,
            "{op} on {name}: element {index} is {got}, not {expected}"
        );
    }
}
