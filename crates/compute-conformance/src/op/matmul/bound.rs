//! The worst case of a product's error.

use compute_core::op::{Activation, GeluForm, Matmul, Precision, UnaryFunction};
use compute_core::{DType, Layout, Result, TensorSpec};

use crate::contract::{
    Allowed, Arithmetic, SMALLEST_NORMAL, is_small_integer, magnitude, sums_exactly,
};
use crate::op::unary;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::tensor::Tensor;

/// The relative error of a product of two values that were each cut to TF32.
pub(super) const TF32_ERROR: f64 = 1.0 / 512.0;
/// The steepest slope of any activation.
const ACTIVATION_SLOPE: f64 = 1.13;
/// What an activation may add for f16 and bf16, as a share of its input.
const HALF_ACTIVATION_ERROR: f64 = 1.0 / 1024.0;

pub(super) fn allowed(problem: &Problem, op: &Matmul) -> Result<Vec<Allowed>> {
    let arithmetic = Arithmetic(op.y().dtype());
    let (u, k, n) = (arithmetic.roundoff(), op.k() as f64, op.n());
    let [(a_spec, mut a), (b_spec, mut b)] = [
        stored(problem.input(op.a()))?,
        stored(problem.input(op.b()))?,
    ];
    let bias = op
        .bias()
        .map_or_else(|| vec![0.0; n], |bias| problem.input(bias).values());
    let previous = problem.find("y").map(|previous| previous.values());
    let factors = [op.alpha(), op.beta()];
    let all_integers = [
        &a[..],
        &b,
        &bias,
        previous.as_deref().unwrap_or(&[]),
        &factors,
    ]
    .iter()
    .all(|values| values.iter().all(|&value| is_small_integer(value)));

    let product = Matmul::new(a_spec, b_spec, wide(op.y().shape())?)?;
    let mut z = evaluate(product.clone().with_alpha(op.alpha())?, &[&a, &b])?;
    a.iter_mut()
        .chain(&mut b)
        .for_each(|value| *value = magnitude(*value));
    let sizes = evaluate(product, &[&a, &b])?;

    let mut bounds = Vec::with_capacity(z.len());
    for (index, (z, size)) in z.iter_mut().zip(sizes).enumerate() {
        let kept = previous.as_ref().map_or(0.0, |previous| previous[index]);
        *z = *z + op.beta() * kept + bias[index % n];
        let size = if op.alpha() == 0.0 { 0.0 } else { size };
        let scaled = op.alpha().abs() * size;
        let total = scaled + op.beta().abs() * magnitude(kept) + magnitude(bias[index % n]);
        let reduced = if op.precision() == Precision::Tf32 {
            TF32_ERROR * scaled
        } else {
            0.0
        };
        bounds.push(match total {
            _ if arithmetic.overflows(total.max(size)) => None,
            _ if all_integers && sums_exactly(total) && op.activation().is_none() => Some(0.0),
            _ => Some((k + 4.0) * u * total + k * SMALLEST_NORMAL + reduced),
        });
    }

    let mut allowed = finished(arithmetic, op.activation(), &z, bounds)?;
    if op.y().dtype().is_half() && op.activation() == Some(Activation::Gelu(GeluForm::Tanh)) {
        // The terms' sizes add up to infinity, and cuBLASLt's epilogue gives NaN.
        let unbounded = allowed
            .iter_mut()
            .zip(z)
            .filter(|(_, z)| *z == f64::NEG_INFINITY);
        unbounded.for_each(|(allowed, _)| *allowed = Allowed::Anything);
    }
    Ok(allowed)
}

/// What may become of sums `z` within these bounds, of which there is none where one overflows.
pub(in crate::op) fn finished(
    arithmetic: Arithmetic,
    activation: Option<Activation>,
    z: &[f64],
    bounds: Vec<Option<f64>>,
) -> Result<Vec<Allowed>> {
    let Some(function) = activation.map(UnaryFunction::from) else {
        let allowed = |(&z, bound)| match bound {
            None => Allowed::Anything,
            Some(0.0) => arithmetic.exact_sum(z),
            Some(bound) => arithmetic.within(z, bound),
        };
        return Ok(z.iter().zip(bounds).map(allowed).collect());
    };
    let allowed = |((y, z), bound): ((f64, &f64), Option<f64>)| match bound {
        None => Allowed::Anything,
        Some(_) if !z.is_finite() => arithmetic.rounded(y),
        Some(bound) => arithmetic.within(y, after_activation(arithmetic, function, *z, y, bound)),
    };
    let y = unary::apply(function, z)?;
    Ok(y.into_iter().zip(z).zip(bounds).map(allowed).collect())
}

/// The error of `y`, which is `function` of a `z` that is within `error`.
pub(super) fn after_activation(
    arithmetic: Arithmetic,
    function: UnaryFunction,
    z: f64,
    y: f64,
    error: f64,
) -> f64 {
    let per_input = if arithmetic.0.is_half() {
        HALF_ACTIVATION_ERROR
    } else {
        4.0 * arithmetic.roundoff()
    };
    unary::ulps(function) * arithmetic.ulp(y) + ACTIVATION_SLOPE * error + per_input * z.abs()
}

/// `layout` with only one of the matrices that its batch shares.
pub(super) fn unshared(layout: &Layout) -> Layout {
    let mut shared = (0..layout.rank() - 2).filter(|&axis| layout.strides()[axis] == 0);
    let once = shared.try_fold(*layout, |layout, axis| layout.narrow(axis, 0, 1));
    once.unwrap_or(*layout)
}

/// The values of `data` without the repeats of a shared matrix, and the f64 view that has them all.
fn stored(data: &Tensor) -> Result<(TensorSpec, Vec<f64>)> {
    let once = unshared(data.layout());
    let layout = once.to_contiguous().broadcast_to(data.spec.shape())?;
    Ok((
        TensorSpec::new(DType::F64, layout),
        data.view(once).values(),
    ))
}
