//! Case files as a program outside this library would write them.

use compute_core::op::philox;
use compute_core::{DType, Scalar};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

/// A name, a dtype, a shape and row-major values.
pub type Tensor<'a> = (&'a str, DType, &'a [usize], &'a [f64]);

pub fn file(metadata: &[(&str, &str)], tensors: &[Tensor<'_>]) -> Vec<u8> {
    let bytes = |&(_, dtype, _, values): &Tensor<'_>| {
        let mut bytes = Vec::with_capacity(values.len() * dtype.size());
        for &value in values {
            bytes.extend_from_slice(&Scalar::Float(value).to_bytes(dtype)[..dtype.size()]);
        }
        bytes
    };
    let data: Vec<Vec<u8>> = tensors.iter().map(bytes).collect();
    let views = tensors
        .iter()
        .zip(&data)
        .map(|(&(name, dtype, shape, _), bytes)| {
            let dtype: Dtype = serde_json::from_value(dtype.name().to_uppercase().into()).unwrap();
            (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap())
        });
    let metadata = metadata
        .iter()
        .map(|&(key, value)| (key.into(), value.into()));
    safetensors::serialize(views, Some(metadata.collect())).unwrap()
}

pub fn round(value: f64, dtype: DType) -> f64 {
    Scalar::Float(value).cast(dtype).to_f64()
}

/// Evenly between 0 and 1.
pub fn uniform(seed: u64, index: usize) -> f64 {
    (f64::from(philox(seed, index as u64)[0]) + 0.5) / 2f64.powi(32)
}

pub fn normal(seed: u64, index: usize) -> f64 {
    let angle = std::f64::consts::TAU * uniform(!seed, index);
    (-2.0 * uniform(seed, index).ln()).sqrt() * angle.cos()
}

/// The first `count` values of a sequence, as `dtype` holds them.
pub fn draw(count: usize, dtype: DType, value: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..count).map(|index| round(value(index), dtype)).collect()
}

/// The product of `a`, whose rows have `k` values, and `b`, with `sum` to add each element's terms.
pub fn product(a: &[f64], b: &[f64], k: usize, sum: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let n = b.len() / k;
    let element = |row: &[f64], column: usize| {
        let terms = row.iter().zip(b[column..].iter().step_by(n));
        sum(&terms.map(|(a, b)| a * b).collect::<Vec<_>>())
    };
    let rows = a
        .chunks(k)
        .flat_map(|row| (0..n).map(move |column| (row, column)));
    rows.map(|(row, column)| element(row, column)).collect()
}

/// `value` with 10 bits of mantissa.
pub fn tf32(value: f64) -> f64 {
    f32::from_bits(((value as f32).to_bits() + 0x1000) & !0x1fff).into()
}
