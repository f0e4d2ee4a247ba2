//! The error function and GELU.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use super::exp::{exp_of_sum, gated, head, sigmoid};
use crate::math::polynomial::{fma, taylor, wide_polynomial};
use crate::simd::Register;

/// Q(a) exp(a^2 / 2) for a up to 39, where Q is the normal distribution's tail.
#[inline(always)]
fn scaled_tail<V: Register>(a: f64) -> f64 {
    const SCALE: f64 = 5.0;
    const FIT: [f64; 23] = [
        0.769193049750063,
        -0.6653825028900567,
        0.4953056159699764,
        -0.31353315667130455,
        0.1650203661703847,
        -0.06911863870631016,
        0.020795066799883178,
        -0.0029933767705085422,
        -0.0007978693984660701,
        0.0005448990647731298,
        -5.937572800991586e-05,
        -4.97628142705858e-05,
        1.6681213742042063e-05,
        3.9809021578680414e-06,
        -2.76926709599743e-06,
        -3.366153681012471e-07,
        4.331410356862585e-07,
        4.2274993740065346e-08,
        -6.594221662477223e-08,
        -9.31356099432606e-09,
        7.66307180076004e-09,
        1.7530484014082322e-09,
        -1.5877468827473357e-10,
    ];
    let share = 1.0 / (a + SCALE);
    share * wide_polynomial::<V, _>((a - SCALE) * share, FIT)
}

/// exp(rate a^2), with the square not rounded. `rate` is a power of two.
#[inline(always)]
fn gaussian<V: Register>(a: f64, rate: f64) -> f64 {
    let top = head(a);
    exp_of_sum::<V>(rate * top * top, rate * (a - top) * (a + top))
}

/// Taylor's series near zero, and beyond 1 - 2 Q(sqrt(2) |x|), which no longer cancels.
#[inline(always)]
pub(crate) fn erf<V: Register>(x: f64) -> f64 {
    /// erf(x) / x in x^2.
    const NEAR: [f64; 15] = {
        let (mut terms, mut power) = (taylor(0, 1, -1.0), 0);
        while power < terms.len() {
            terms[power] *= FRAC_2_SQRT_PI / (2 * power + 1) as f64;
            power += 1;
        }
        terms
    };
    let a = x.abs().clamp(0.0, 7.0);
    let near = a * wide_polynomial::<V, _>(a * a, NEAR);
    let far = fma::<V>(
        -2.0 * scaled_tail::<V>(SQRT_2 * a),
        gaussian::<V>(a, -1.0),
        1.0,
    );
    (if a < 0.75 { near } else { far }).copysign(x)
}

#[inline(always)]
pub(crate) fn gelu_erf<V: Register>(x: f64) -> f64 {
    let a = x.abs().clamp(0.0, 39.0);
    let tail = scaled_tail::<V>(a) * gaussian::<V>(a, -0.5);
    gated(x, if x < 0.0 { tail } else { 1.0 - tail })
}

#[inline(always)]
pub(crate) fn gelu_tanh<V: Register>(x: f64) -> f64 {
    gated(
        x,
        sigmoid::<V>(SQRT_2 * FRAC_2_SQRT_PI * (x + 0.044715 * x * x * x)),
    )
}
