//! A convolution's error, which is that of a product of its depth.

use compute_core::Result;
use compute_core::op::{Conv, Precision, Window};

use super::depth;
use crate::contract::{
    Allowed, Arithmetic, SMALLEST_NORMAL, is_small_integer, magnitude, sums_exactly,
};
use crate::family::Limit;
use crate::op::matmul::bound::finished;
use crate::op::matmul::limit::Dot;
use crate::op::window::spatial;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::rounding::LEAST_TERMS;
use crate::tensor::unravel;

pub(super) fn allowed(problem: &Problem, op: &Conv) -> Result<Vec<Allowed>> {
    let (arithmetic, k, channels) = (
        Arithmetic(op.y().dtype()),
        depth(op) as f64,
        op.y().shape()[1],
    );
    let [x, weight] = [op.x(), op.weight()].map(|operand| problem.input(operand).values());
    let bias = op
        .bias()
        .map_or_else(|| vec![0.0; channels], |bias| problem.input(bias).values());
    let all_integers = [&x, &weight, &bias]
        .into_iter()
        .flatten()
        .all(|&value| is_small_integer(value));

    let new = if op.is_transposed() {
        Conv::transposed
    } else {
        Conv::new
    };
    let [of_x, of_weight, of_y] =
        [op.x(), op.weight(), op.y()].map(|operand| wide(operand.shape()));
    let exact =
        new(op.windows(), op.groups(), of_x?, of_weight?, of_y?)?.with_bias(wide(&[channels])?)?;
    let z = evaluate(exact.clone(), &[&x, &weight, &bias])?;
    let magnitudes =
        [&x, &weight, &bias].map(|values| Vec::from_iter(values.iter().copied().map(magnitude)));
    let totals = evaluate(exact, &magnitudes.each_ref().map(Vec::as_slice))?;

    // A kernel may multiply the padding by its weight, or leave it out.
    let is_finite = |channel| {
        filter(op, channel)
            .all(|(_, first)| weight[first..][..taps(op)].iter().all(|it| it.is_finite()))
    };
    let is_sound: Vec<bool> = (0..channels).map(is_finite).collect();
    let plane: usize = spatial(op.y()).iter().product();
    let bound = |(index, total): (usize, f64)| match total {
        _ if arithmetic.overflows(total) || !is_sound[index / plane % channels] => None,
        _ if all_integers && sums_exactly(total) && op.activation().is_none() => Some(0.0),
        _ => Some((k + 4.0) * arithmetic.roundoff() * total + k * SMALLEST_NORMAL),
    };
    finished(
        arithmetic,
        op.activation(),
        &z,
        totals.into_iter().enumerate().map(bound).collect(),
    )
}

pub(super) fn limit<'a>(problem: &'a Problem, op: &'a Conv) -> Option<Limit<'a>> {
    let (x, weight) = (problem.input(op.x()), problem.input(op.weight()));
    let limit = move |index, y| {
        let place = unravel(index, op.y().shape());
        let (plane, mut factors) = (
            spatial(op.x()).iter().product::<usize>(),
            [Vec::new(), Vec::new()],
        );
        let sources: Vec<_> = (0..taps(op))
            .map(|tap| source(op, &place[2..], tap))
            .collect();
        for (channel, first) in filter(op, place[1]) {
            let start = (place[0] * op.x().shape()[1] + channel) * plane;
            for (tap, source) in sources.iter().enumerate() {
                factors[0].push(source.map_or(0.0, |source| x.value(start + source)));
                factors[1].push(weight.value(first + tap));
            }
        }
        let added = Vec::from_iter(problem.find("bias").map(|bias| bias.value(place[1])));
        let dot = Dot {
            alpha: 1.0,
            factors,
            added,
            precision: Precision::Full,
            activation: op.activation(),
        };
        dot.limit(y, op.y().dtype())
    };
    (depth(op) >= LEAST_TERMS).then(|| Box::new(limit) as Limit<'a>)
}

fn taps(op: &Conv) -> usize {
    spatial(op.weight()).iter().product()
}

/// Each channel of `x` that goes into this one of `y`, and where the weights between them start.
fn filter(op: &Conv, output: usize) -> impl Iterator<Item = (usize, usize)> {
    let (inputs, outputs) = (
        op.x().shape()[1] / op.groups(),
        op.y().shape()[1] / op.groups(),
    );
    (0..inputs).map(move |own| {
        let input = output / outputs * inputs + own;
        let pair = if op.is_transposed() {
            input * outputs + output % outputs
        } else {
            output * inputs + own
        };
        (input, pair * taps(op))
    })
}

/// The element of a plane of `x` that a tap brings to `place` in a plane of `y`.
fn source(op: &Conv, place: &[usize], tap: usize) -> Option<usize> {
    let taps = unravel(tap, spatial(op.weight()));
    let along = |axis: usize| {
        let Window {
            stride,
            padding,
            dilation,
            ..
        } = op.windows()[axis];
        if !op.is_transposed() {
            return (place[axis] * stride + taps[axis] * dilation).checked_sub(padding);
        }
        let distance = (place[axis] + padding).checked_sub(taps[axis] * dilation)?;
        distance.is_multiple_of(stride).then_some(distance / stride)
    };
    let mut axes = spatial(op.x()).iter().enumerate();
    axes.try_fold(0, |outer, (axis, &len)| {
        Some(outer * len + along(axis).filter(|&at| at < len)?)
    })
}
