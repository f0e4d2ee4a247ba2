//! Small workloads that check their own results, for the tests of the ROCm backend.

use compute_core::op::{Matmul, Norm, NormKind};
use compute_core::{DType, Device, Op, Result, TensorSpec};

/// A contiguous f32 tensor.
pub fn floats(shape: &[usize]) -> TensorSpec {
    TensorSpec::contiguous(DType::F32, shape).expect("the shape is valid")
}

/// Small integers, whose sums and products are exact.
pub fn integers(len: usize, seed: usize) -> Vec<f32> {
    (0..len)
        .map(|i| ((i * i + seed) % 7) as f32 - 3.0)
        .collect()
}

/// An f32 matmul that is large enough to go to rocBLAS, with its inputs and its exact result.
#[derive(Debug)]
pub struct Product {
    /// The op.
    pub op: Op,
    /// The left operand.
    pub a: Vec<f32>,
    /// The right operand.
    pub b: Vec<f32>,
    /// The result.
    pub expected: Vec<f32>,
}

impl Product {
    /// The product whose inputs come from `seed`.
    pub fn new(seed: usize) -> Self {
        let (m, k, n) = (40, 24, 33);
        let (a, b) = (integers(m * k, seed), integers(k * n, seed + 1));
        let dot = |at: usize| (0..k).map(|l| a[at / n * k + l] * b[l * n + at % n]).sum();
        let expected = (0..m * n).map(dot).collect();
        let op = Matmul::new(floats(&[m, k]), floats(&[k, n]), floats(&[m, n]));
        Self {
            op: op.expect("the shapes fit").into(),
            a,
            b,
            expected,
        }
    }

    /// Runs it, and panics if the result is wrong.
    pub fn check(&self, device: &Device) -> Result<()> {
        let (a, b) = (device.upload(&self.a)?, device.upload(&self.b)?);
        assert_eq!(
            device.run_new(&self.op, &[&a, &b])?[0].to_vec::<f32>()?,
            self.expected
        );
        Ok(())
    }
}

/// Normalises a row that alternates between two values, and panics unless that gives -1 and 1.
pub fn check_layer_norm(device: &Device, seed: usize) -> Result<()> {
    let width = 1000;
    let x: Vec<f32> = (0..width).map(|i| (seed + i % 2 * 8) as f32).collect();
    let op = Norm::new(NormKind::Layer, 1e-9, floats(&[width]), floats(&[width]))?;
    let y = device.run_new(&op.into(), &[&device.upload(&x)?])?[0].to_vec::<f32>()?;
    for (i, y) in y.into_iter().enumerate() {
        assert!((y - [-1.0, 1.0][i % 2]).abs() < 4e-6, "element {i} is {y}");
    }
    Ok(())
}

/// Runs one of our kernels and one matmul.
pub fn check_device(device: &Device) {
    check_layer_norm(device, 0).expect("LayerNorm runs");
    Product::new(0).check(device).expect("matmul runs");
}

/// The fact called `name`.
#[track_caller]
pub fn fact(facts: &[(String, String)], name: &str) -> String {
    let found = facts.iter().find(|(key, _)| key == name);
    found
        .unwrap_or_else(|| panic!("no {name} in {facts:?}"))
        .1
        .clone()
}

/// Panics unless `text` has each of `parts`.
#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}
