//! The worst case of a quantised product's error.
//!
//! A kernel may sum a block's codes and its activations apart, and apply the scale and the minimum
//! afterwards. So errors count against a weight's *size*, `abs(scale code) + abs(minimum)`.

use compute_core::op::{ActivationRounding, BlockWeight, QuantizedMatmul};
use compute_core::{DType, Result};

use crate::contract::{Allowed, Arithmetic, SMALLEST_NORMAL, largest, magnitude, spacing};
use crate::problem::Problem;

/// The steps on either side of zero that 8 bits have.
pub(super) const STEPS: f64 = 127.0;
/// The activations that may share a step. The last is the most, and so gives the coarsest.
pub(super) const BLOCKS: [usize; 2] = [32, 256];
/// How far from the middle, in steps, f32's own errors may carry a value across it.
pub(super) const NEAR_TIE: f64 = 1.0 / 1024.0;
/// More than any weight's size, and than any integer that multiplies an activation on the way.
const LARGEST_FACTOR: f64 = (1u64 << 30) as f64;

pub(super) fn size(weight: BlockWeight) -> f64 {
    magnitude(weight.scaled.into()) + magnitude(weight.minimum.into())
}

pub(super) fn largest_size(values: &[f64]) -> f64 {
    values.iter().copied().map(magnitude).fold(0.0, f64::max)
}

/// The 16-bit dtype that weights and activations may be rounded to.
pub(super) fn narrow_dtype(op: &QuantizedMatmul) -> Option<DType> {
    match op.a().dtype() {
        half if half.is_half() => Some(half),
        _ => (op.rounding() != ActivationRounding::None).then_some(DType::BF16),
    }
}

/// What a row can lose where an activation, a step or their product with a scale is flushed.
pub(super) fn underflow(k: usize) -> f64 {
    k as f64 * STEPS * LARGEST_FACTOR * SMALLEST_NORMAL
}

/// How far rounding may move each activation of a row.
fn activation_errors(op: &QuantizedMatmul, row: &[f64]) -> Vec<f64> {
    let mut errors = Vec::with_capacity(row.len());
    for block in row.chunks(BLOCKS[1]) {
        let step = largest_size(block) / STEPS;
        errors.extend(block.iter().map(|&a| match op.rounding() {
            ActivationRounding::Bits8 => (0.5 + NEAR_TIE) * step,
            ActivationRounding::Bits16 if !op.a().dtype().is_half() => {
                spacing(magnitude(a), DType::BF16) / 2.0
            }
            _ => 0.0,
        }));
    }
    errors
}

pub(super) fn allowed(problem: &Problem, op: &QuantizedMatmul) -> Result<Vec<Allowed>> {
    let (k, n, row_bytes) = (op.k(), op.n(), op.w().shape()[1]);
    let (arithmetic, narrow) = (Arithmetic(op.y().dtype()), narrow_dtype(op));
    let summing = (k as f64 + 8.0) * arithmetic.roundoff();
    let blocks = problem.input(op.w()).dense_bytes()?;
    let a = problem.input(op.a()).values();
    let rows: Vec<_> = (0..op.m())
        .map(|row| {
            let a = &a[row * k..][..k];
            let total: f64 = a.iter().copied().map(magnitude).sum();
            (activation_errors(op, a), a, total)
        })
        .collect();

    let mut allowed = vec![Allowed::Anything; op.m() * n];
    for column in 0..n {
        let bias = problem.find("bias").map_or(0.0, |bias| bias.value(column));
        let weights = op
            .format()
            .weights(&blocks[column * row_bytes..][..row_bytes]);
        // Each weight's value, its size, and how far rounding may move it.
        let weights: Vec<_> = weights
            .map(|weight| {
                let value = f64::from(weight.value());
                let moved = narrow.map_or(0.0, |dtype| spacing(magnitude(value), dtype) / 2.0);
                (value, size(weight), moved)
            })
            .collect();
        let overflows = |dtype| weights.iter().any(|it| magnitude(it.0) > largest(dtype));
        if narrow.is_some_and(overflows) {
            continue;
        }
        for (row, (errors, a, total)) in rows.iter().enumerate() {
            let (mut value, mut bound) = (bias, summing * magnitude(bias) + underflow(k));
            for ((a, error), (w, size, moved)) in a.iter().zip(errors).zip(&weights) {
                value += a * w;
                bound += error * size + (a.abs() + error) * (moved + summing * size);
            }
            allowed[row * n + column] = match value {
                _ if !value.is_finite() => Allowed::NotFinite,
                _ if arithmetic.overflows(total * LARGEST_FACTOR + bias.abs()) => Allowed::Anything,
                _ => arithmetic.within(value, bound),
            };
        }
    }
    Ok(allowed)
}
