//! The exponential, and the functions that are a few steps from it.

use std::f32::consts::LOG2_E;

use super::polynomial::{ROUNDER, polynomial};
use crate::simd::Vector;

/// ln 2 as a head, whose multiples up to 256 are exact, and a tail.
pub(super) const LN_2: [f32; 2] = [0.69314575, 1.4286068e-6];
/// exp(r) for |r| <= ln 2 / 2.
const EXP: [f32; 6] = [
    1.0,
    0.9999997,
    0.49999136,
    0.16667646,
    0.041899797,
    0.008290325,
];
/// (exp(r) - 1 - r) / r^2 on the same range.
const EXP_CURVE: [f32; 5] = [
    0.49999997,
    0.16666545,
    0.04166743,
    0.008366474,
    0.0013871313,
];

/// Splits x into n ln 2 + r, and returns n + `ROUNDER` and r.
#[inline(always)]
fn reduce<V: Vector>(x: V) -> (V, V) {
    let rounded = x.quick_mul_add(V::splat(LOG2_E), V::splat(ROUNDER));
    let n = rounded - V::splat(ROUNDER);
    let r = n.quick_mul_add(V::splat(-LN_2[0]), x);
    (rounded, n.quick_mul_add(V::splat(-LN_2[1]), r))
}

/// Two factors of exp(x), neither of which overflows or underflows for |x| <= 170.
#[inline(always)]
fn exp_factors<V: Vector>(x: V) -> (V, V) {
    let (rounded, r) = reduce(x);
    let rounder = V::splat(ROUNDER);
    let half = (rounded - rounder).quick_mul_add(V::splat(0.5), rounder);
    let rest = rounded - (half - rounder);
    let first = polynomial(r, EXP) * half.low_bits_to_exponent();
    (first, rest.low_bits_to_exponent())
}

#[inline(always)]
pub(crate) fn exp<V: Vector>(x: V) -> V {
    let (first, second) = exp_factors(x.at_least(V::splat(-150.0)).at_most(V::splat(90.0)));
    first * second
}

/// exp(x) for x <= 0. Most results below the smallest normal number are zero.
#[inline(always)]
pub(crate) fn exp_of_nonpositive<V: Vector>(x: V) -> V {
    // At the bound n is -127, and its power of two has the bits of zero.
    let (rounded, r) = reduce(x.at_least(V::splat(-88.0)));
    polynomial(r, EXP) * rounded.low_bits_to_exponent()
}

/// exp(x) - 1 for |x| <= 20.
#[inline(always)]
fn exp_minus_one<V: Vector>(x: V) -> V {
    let (rounded, r) = reduce(x);
    let power = rounded.low_bits_to_exponent();
    let growth = (r * r).mul_add(polynomial(r, EXP_CURVE), r);
    growth.mul_add(power, power - V::splat(1.0))
}

#[inline(always)]
pub(crate) fn elu<V: Vector>(x: V, alpha: V) -> V {
    let negative = x.at_least(V::splat(-20.0)).at_most(V::splat(0.0));
    x.select_by_sign(alpha * exp_minus_one(negative), x)
}

/// 1 / (1 + e), or e / (1 + e) for negative x, with e = exp(-|x|).
#[inline(always)]
pub(crate) fn sigmoid<V: Vector>(x: V) -> V {
    let (one, e) = (V::splat(1.0), exp(x.abs() * V::splat(-1.0)));
    x.select_by_sign(e, one) / (one + e)
}

/// t / (t + 2) with t = exp(2 |x|) - 1, which does not cancel near zero.
#[inline(always)]
pub(crate) fn tanh<V: Vector>(x: V) -> V {
    let a = x.abs().at_most(V::splat(10.0));
    let t = exp_minus_one(a + a);
    let magnitude = t / (t + V::splat(2.0));
    x.select_by_sign(magnitude * V::splat(-1.0), magnitude)
}

/// x / (1 + e), or x e / (1 + e) for negative x, with e = exp(-|x|).
#[inline(always)]
pub(crate) fn silu<V: Vector>(x: V) -> V {
    let negated = (x.abs() * V::splat(-1.0)).at_least(V::splat(-150.0));
    let (first, second) = exp_factors(negated);
    // x e is still a normal number for a while after e is not.
    let numerator = x.select_by_sign(negated * first * second, x);
    numerator / first.mul_add(second, V::splat(1.0))
}
