//! The error function, and GELU with full relative accuracy in the negative tail.
//!
//! There the result is an exponential of up to 2^-126, so one rounding of its argument would cost
//! 64 ULP. Both forms therefore never round it: an FMA takes the whole number of doublings out of
//! the exact product.

use std::f32::consts::{FRAC_2_SQRT_PI, SQRT_2};

use super::exp::exp_of_nonpositive;
use super::polynomial::{ROUNDER, polynomial};
use crate::simd::Vector;

/// Their ratio at a is -Q(a) exp(a^2 / 2), where Q is the normal distribution's tail.
const ABOVE: [f32; 5] = [-0.5, -0.4350065, -0.18078135, -0.039800707, -0.003991061];
const BELOW: [f32; 6] = [1.0, 1.6678978, 1.1923492, 0.46298757, 0.0997731, 0.01000396];

/// A polynomial below 1, and from there on 1 - 2 Q(sqrt(2) |x|), which no longer cancels.
#[inline(always)]
pub(crate) fn erf<V: Vector>(x: V) -> V {
    /// erf(x) / x in x^2.
    const NEAR: [f32; 7] = [
        FRAC_2_SQRT_PI,
        -0.3761263,
        0.11283603,
        -0.026854202,
        0.0051885983,
        -0.00080093986,
        7.842549e-05,
    ];

    let a = x.abs().at_most(V::splat(5.0));
    let near = a * polynomial(a * a, NEAR);
    let deviations = a * V::splat(SQRT_2);
    let ratio = polynomial(deviations, ABOVE) / polynomial(deviations, BELOW);
    let far = (ratio + ratio).mul_add(exp_of_nonpositive(a * a * V::splat(-1.0)), V::splat(1.0));
    let magnitude = (a - V::splat(1.0)).select_by_sign(near, far);
    x.select_by_sign(magnitude * V::splat(-1.0), magnitude)
}

/// max(x, -0) - a Q(a), where a = |x|.
#[inline(always)]
pub(crate) fn gelu_erf<V: Vector>(x: V) -> V {
    /// Here the exponential reaches 2^-127, which has the bits of zero.
    const LIMIT: f32 = 13.27;
    /// The change in a^2 that doubles the exponential, as a head of few bits and a tail.
    const PERIOD: [f32; 2] = [-1.3862915, -2.8572135e-6];
    const GAUSSIAN: [f32; 7] = [
        1.0,
        -0.5,
        0.124999985,
        -0.02083315,
        0.0026042676,
        -0.00026152734,
        2.159362e-5,
    ];

    let a = x.abs().at_most(V::splat(LIMIT));
    let ratio = a * polynomial(a, ABOVE) / polynomial(a, BELOW);

    let rounded = (a * a).mul_add(V::splat(1.0 / (PERIOD[0] + PERIOD[1])), V::splat(ROUNDER));
    let n = rounded - V::splat(ROUNDER);
    let r = a.mul_add(a, n * V::splat(-PERIOD[0]));
    let r = n.mul_add(V::splat(-PERIOD[1]), r);

    let tail = ratio * polynomial(r, GAUSSIAN);
    tail.mul_add(rounded.low_bits_to_exponent(), x.at_least(V::splat(-0.0)))
}

/// x / (1 + exp(-c x q)), where q = x^2 + 1 / 0.044715 and c = 0.044715 sqrt(8 / pi).
#[inline(always)]
pub(crate) fn gelu_tanh<V: Vector>(x: V) -> V {
    /// Here a quarter of the exponential reaches 2^128, which has the bits of infinity.
    const LOWEST: f32 = -10.12;
    /// From here on the denominator is 1.
    const HIGHEST: f32 = 6.0;
    /// 1 / 0.044715 as a head, which can be subtracted from q exactly, and a tail.
    const LINEAR: [f32; 2] = [22.363861, -1.081748e-6];
    /// The change in x q that doubles the exponential, as a head of few bits and a tail.
    const PERIOD: [f32; 2] = [-9.713867, -0.00022384053];
    const LOGISTIC: [f32; 6] = [
        1.0,
        -0.07135479,
        0.0025457116,
        -6.0554572e-5,
        1.0861556e-6,
        -1.532467e-8,
    ];
    /// Both sides of the fraction are quartered, or the exponential would overflow while the
    /// result is still a normal number.
    const QUARTER_ROUNDER: f32 = ROUNDER - 2.0;

    let numerator = x.at_least(V::splat(LOWEST));
    let x = numerator.at_most(V::splat(HIGHEST));
    let q = x.mul_add(x, V::splat(LINEAR[0]));
    let q_error = x.mul_add(x, V::splat(LINEAR[0]) - q) + V::splat(LINEAR[1]);

    let rate = V::splat(1.0 / (PERIOD[0] + PERIOD[1]));
    let rounded = (x * rate).mul_add(q, V::splat(QUARTER_ROUNDER));
    let n = rounded - V::splat(QUARTER_ROUNDER);
    let head = x.mul_add(q, n * V::splat(-PERIOD[0]));
    let r = head + n.mul_add(V::splat(-PERIOD[1]), x * q_error);

    let quarter = V::splat(0.25);
    numerator * quarter / polynomial(r, LOGISTIC).mul_add(rounded.low_bits_to_exponent(), quarter)
}
