//! The worst case of attention's error.
//!
//! An error of up to `d` in each score multiplies its weight by up to `e^d`. That moves the result
//! `y` by at most `sum(p (e^d - 1) |v - y|) / sum(p e^-d)`, where `p` are the probabilities. The
//! two sums over the keys, and the rounding of the weights to 16 bits, add errors of their own.

use compute_core::op::Attention;
use compute_core::{DType, Result};

use super::head::{Head, Scores, lengths};
use crate::contract::{Allowed, Arithmetic, SMALLEST_NORMAL, magnitude};
use crate::problem::Problem;

/// Past this a score's own rounding is as large as 1, and a kernel's exponent may overflow.
const LARGEST_SCORE: f64 = (1 << 24) as f64;
/// A kernel may put off raising its running maximum until a weight is this large.
const LARGEST_WEIGHT: f64 = 64.0;

pub(super) fn allowed(op: &Attention, problem: &Problem) -> Result<Vec<Allowed>> {
    let mut allowed = Vec::with_capacity(op.y().layout().len());
    for (sequence, length) in lengths(op, problem).into_iter().enumerate() {
        for kv_head in 0..op.kv_heads() {
            let head = Head::new(op, problem, [sequence, kv_head], length.unwrap_or(0))?;
            let peaks = peaks(&head);
            for own in kv_head * op.group()..(kv_head + 1) * op.group() {
                for query in 0..op.queries() {
                    let scores = head.scores([own, query], op.visible_keys(query, head.length))?;
                    allowed.extend(row(&head, &scores, &peaks));
                }
            }
        }
    }
    Ok(allowed)
}

/// The largest size in each column of the values, or infinity if one is not finite.
fn peaks(head: &Head<'_>) -> Vec<f64> {
    let mut peaks = vec![0f64; head.op.value_size()];
    for value in head.values(&(0..head.length)) {
        for (peak, v) in peaks.iter_mut().zip(value) {
            *peak = peak.max(if v.is_nan() { f64::INFINITY } else { v.abs() });
        }
    }
    peaks
}

/// How far rounding a probability to `dtype` may move it: as a share, and if it is subnormal.
fn rounding(dtype: DType) -> (f64, f64) {
    match dtype {
        DType::F16 => (0.5f64.powi(11), 0.5f64.powi(25)),
        DType::BF16 => (0.5f64.powi(8), 2.0 * SMALLEST_NORMAL),
        _ => (0.0, 2.0 * SMALLEST_NORMAL),
    }
}

/// The largest error in the exponent of each weight.
fn score_errors(op: &Attention, scores: &Scores) -> Vec<f64> {
    let u = Arithmetic(op.q().dtype()).roundoff();
    // The dot product, even on matrix units that truncate, and its scaling.
    let per_size = (op.head_size() as f64 + 8.0) * op.scale().abs();
    // The exponential, and a tanh that is built from one.
    let fixed = 32.0 + 16.0 * op.softcap().unwrap_or(0.0);
    let error = |(&z, size): (&f64, &f64)| {
        // The mask, the change to base 2, and taking off the largest score.
        let rounded =
            4.0 * (magnitude(z) + scores.largest.abs()) + 2.0 * magnitude(z - scores.largest);
        u * (per_size * size + fixed + rounded)
    };
    scores.z.iter().zip(&scores.sizes).map(error).collect()
}

fn row(head: &Head<'_>, scores: &Scores, peaks: &[f64]) -> Vec<Allowed> {
    let (op, dtype) = (head.op, head.op.q().dtype());
    let arithmetic = Arithmetic(dtype);
    let is_beyond = |&size: &f64| {
        arithmetic.overflows(size)
            || (op.softcap().is_none() && size * op.scale().abs() > LARGEST_SCORE)
    };
    if scores.sizes.iter().any(is_beyond)
        || (scores.largest.is_finite() && scores.largest > LARGEST_SCORE)
    {
        return vec![Allowed::Anything; peaks.len()];
    }
    let p = scores.probabilities();
    let y = head.weighted(&scores.keys, &p);
    let errors = scores
        .largest
        .is_finite()
        .then(|| errors(head, scores, &p, &y));
    let count = scores.keys.len() as f64;
    let (relative, _) = rounding(dtype);
    let element = |(column, (&y, &peak)): (usize, (&f64, &f64))| match &errors {
        _ if y.is_nan() && (errors.is_none() || sees_nan(head, scores, &p, column)) => {
            arithmetic.rounded(y)
        }
        _ if arithmetic.overflows(peak * count.max(1.0) * LARGEST_WEIGHT) => Allowed::Anything,
        None => arithmetic.rounded(y),
        Some(errors) => {
            // Whatever the weights, the result is a mean of the values, or zero.
            let any_mean = y.abs() + peak * (1.0 + 2.0 * relative + sums_error(arithmetic, count));
            arithmetic.within(y, errors[column].min(any_mean))
        }
    };
    y.iter().zip(peaks).enumerate().map(element).collect()
}

fn sees_nan(head: &Head<'_>, scores: &Scores, p: &[f64], column: usize) -> bool {
    let mut pairs = p.iter().zip(head.values(&scores.keys));
    pairs.any(|(&p, v)| p > SMALLEST_NORMAL && v[column].is_nan())
}

/// The relative error of a sum over `count` keys, which may truncate, and be rescaled at any of them.
fn sums_error(arithmetic: Arithmetic, count: f64) -> f64 {
    2.0 * (count + 8.0) * arithmetic.roundoff()
}

/// The bound of each column. It is infinite or NaN where the scores are too rough to give one.
fn errors(head: &Head<'_>, scores: &Scores, p: &[f64], y: &[f64]) -> Vec<f64> {
    let dtype = head.op.q().dtype();
    let (relative, subnormal) = rounding(dtype);
    let d = score_errors(head.op, scores);
    let least_total: f64 = p.iter().zip(&d).map(|(p, d)| p * (-d).exp()).sum();
    let top = p.iter().copied().fold(0.0, f64::max);
    let (count, mut bounds) = (p.len() as f64, vec![0.0; y.len()]);
    let sums = sums_error(Arithmetic(dtype), count);
    let mut per_result = sums;
    for (((&p, &d), z), v) in p
        .iter()
        .zip(&d)
        .zip(&scores.z)
        .zip(head.values(&scores.keys))
    {
        // p e^d, which may be large where p has underflowed.
        let raised = top * (z - scores.largest + d).exp();
        let (most, moved) = (raised / least_total, (raised - p).max(0.0) / least_total);
        // A kernel may round the weights in both sums, or only in the first.
        let lost = most.min(subnormal);
        let (per_value, per_distance) = (most * sums + lost, moved);
        per_result += lost;
        for ((bound, &v), &y) in bounds.iter_mut().zip(v).zip(y) {
            let (size, distance) = (v.abs(), (v - y).abs());
            *bound +=
                per_value * size + per_distance * distance + most * relative * size.max(distance);
        }
    }
    let total = |(bound, y): (&f64, &f64)| {
        (bound + per_result * y.abs()) / (1.0 - relative) + count * SMALLEST_NORMAL
    };
    bounds.iter().zip(y).map(total).collect()
}
