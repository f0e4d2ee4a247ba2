use compute_core::op::Softmax;
use compute_core::{DType, Op, Result};

use crate::Case;
use crate::contract::{Allowed, Arithmetic, magnitude};
use crate::generate::{Size, Source, Values};
use crate::options::{Options, SoftmaxOptions};
use crate::oracle::{evaluate, wide};
use crate::tensor::Tensor;

/// How far an f32 row's sum may be from 1.
const ROW_SUM_ERROR: f64 = 2e-6;
const HIDDEN: f64 = f64::NEG_INFINITY;

const SCORES: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    Values::Bell(5.0),
    Values::Bell(40.0),
    // exp overflows, or underflows whole, unless the maximum is taken off first.
    Values::Around(200.0),
    Values::Around(3e4),
    Values::Bell(1e30),
    // Each value is a new maximum.
    Values::Ramp(-20.0),
    Values::Constant(10.0),
    // Many small terms beside a large one are lost in a plain running sum.
    Values::Outlier(15.0),
    Values::Holes(HIDDEN),
    Values::Padded(HIDDEN),
    Values::OneOf(&[HIDDEN]),
    Values::NonFinite,
];
const MASKS: &[Values] = &[
    Values::Bell(1.0),
    Values::Holes(HIDDEN),
    Values::Padded(HIDDEN),
    Values::Padded(-1e4),
    Values::Padded(f32::MIN as f64),
    Values::OneOf(&[HIDDEN]),
];

pub(super) fn generate(source: &mut Source<'_>) -> Result<Options> {
    let (dtype, mut shape, causal) = (source.dtype, source.rows_shape(), source.one_in(3));
    if causal && source.size == Size::Small && source.one_in(2) {
        let side = source.draw(1..70usize);
        shape = vec![source.draw(1..4usize), side, side];
    }
    source.input("x", dtype, &shape, SCORES)?;
    source.output("y", dtype, &shape, None)?;
    if source.one_in(3) {
        let mut own = if source.one_in(3) {
            shape.clone()
        } else {
            source.collapse(&shape)
        };
        if !source.one_in(6) {
            own[shape.len() - 1] = shape[shape.len() - 1];
        }
        let dtype = source.parameter_dtype();
        source.input("mask", dtype, &own, MASKS)?;
    }
    let scale = source.pick(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.125, 0.176_776_7, 3.0, -0.7, 0.0]);
    Ok(Options::Softmax(SoftmaxOptions { scale, causal }))
}

pub(super) fn allowed(case: &Case, op: &Softmax) -> Result<Vec<Allowed>> {
    let arithmetic = Arithmetic(op.x().dtype());
    let x = case.input(op.x()).values();
    let mut z: Vec<f64> = x.iter().map(|x| op.scale() * x).collect();
    if let Some(mask) = op.mask() {
        let pairs = z.iter_mut().zip(case.input(mask).values());
        pairs.for_each(|(z, mask)| *z += mask);
    }
    let spec = wide(op.x().shape())?;
    let y = evaluate(Softmax::new(spec, spec)?.with_causal(op.causal()), &[&z])?;

    let (u, (_, width, _)) = (arithmetic.roundoff(), spec.layout().split_last_axis());
    let is_rounded = op.scale() != 1.0 || op.mask().is_some();
    let mut allowed = Vec::with_capacity(y.len());
    for ((x, z), y) in x.chunks(width).zip(z.chunks(width)).zip(y.chunks(width)) {
        // The largest result belongs to the largest score that is not hidden.
        let top = (0..width).fold(
            0,
            |top, column| if y[column] > y[top] { column } else { top },
        );
        let max = z[top];
        let overflows = |x: &f64| arithmetic.overflows(op.scale().abs() * magnitude(*x));
        let is_beyond = x.iter().any(overflows) || arithmetic.overflows(magnitude(max));
        allowed.extend(z.iter().zip(y).map(|(&z, &value)| {
            if is_beyond {
                return Allowed::Anything;
            }
            if value.is_nan() || z == HIDDEN || y[top] == 0.0 {
                return arithmetic.rounded(value);
            }
            let mut relative = 2.0 * u * (16.0 + (z - max).abs());
            if is_rounded {
                relative += 4.0 * u * (z.abs() + max.abs());
            }
            let gap = z - max;
            let bound = if value == 0.0 && gap > -700.0 {
                // Too large to have underflowed, so the causal mask hides it.
                return arithmetic.rounded(value);
            } else if relative < 1e-3 {
                relative * value
            } else if gap.is_finite() {
                // The bound is an error in the exponent. Once it is large, as in a row that is
                // masked whole by a huge finite number, it no longer acts in proportion.
                (y[top] * (gap + relative).exp()).min(1.0 + relative) - value
            } else {
                0.0
            };
            arithmetic.within(value, bound)
        }));
    }
    Ok(allowed)
}

/// The start and the sum of the first row of an f32 softmax that should sum to 1, and does not.
pub(crate) fn bad_row_sum(case: &Case, y: &Tensor, allowed: &[Allowed]) -> Option<(usize, f64)> {
    if !matches!(case.op(), Op::Softmax(_)) || y.spec.dtype() != DType::F32 {
        return None;
    }
    let (_, width, _) = y.layout().split_last_axis();
    let is_positive =
        |allowed: &Allowed| matches!(allowed, Allowed::Near { value, .. } if *value > 0.0);
    let values = y.values();
    let mut rows = values.chunks(width).zip(allowed.chunks(width)).enumerate();
    rows.find_map(|(index, (row, allowed))| {
        let sum: f64 = row.iter().sum();
        let is_bad = (sum - 1.0).abs() > ROW_SUM_ERROR && allowed.iter().any(is_positive);
        is_bad.then_some((index * width, sum))
    })
}
