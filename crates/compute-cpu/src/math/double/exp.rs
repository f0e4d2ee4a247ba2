//! The exponential, and the functions that are a few steps from it.

use std::f64::consts::LOG2_E;

use crate::math::polynomial::{WIDE_ROUNDER, fma, taylor, wide_polynomial};
use crate::simd::Register;

/// ln 2 as a head of 32 bits, whose multiples are exact, and a tail.
pub(super) const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
/// Past this the exponential is 0 or infinite.
pub(super) const LIMIT: f64 = 750.0;
/// Adding this rounds to an integer n, and leaves the biased exponent of 2^n in the lowest bits.
const ROUNDER: f64 = WIDE_ROUNDER + 1023.0;

/// Splits `head + tail` into n ln 2 + r, and returns n and exp(r) - 1.
#[inline(always)]
fn reduce<V: Register>(head: f64, tail: f64) -> (f64, f64) {
    /// (exp(r) - 1 - r) / r^2.
    const CURVE: [f64; 12] = taylor(2, 1, 1.0);
    let n = fma::<V>(head, LOG2_E, ROUNDER) - ROUNDER;
    let (exact, small) = (fma::<V>(n, -LN_2[0], head), fma::<V>(n, -LN_2[1], tail));
    let r = exact + small;
    (
        n,
        exact + fma::<V>(r * r, wide_polynomial::<V, _>(r, CURVE), small),
    )
}

#[inline(always)]
fn two_to_the(n: f64) -> f64 {
    f64::from_bits((n + ROUNDER).to_bits() << (f64::MANTISSA_DIGITS - 1))
}

/// exp(head + tail), where the tail is small.
#[inline(always)]
pub(super) fn exp_of_sum<V: Register>(head: f64, tail: f64) -> f64 {
    let (n, growth) = reduce::<V>(head.clamp(-LIMIT, LIMIT), tail);
    // Neither half of the power overflows or underflows.
    let half = fma::<V>(n, 0.5, ROUNDER) - ROUNDER;
    (1.0 + growth) * two_to_the(half) * two_to_the(n - half)
}

#[inline(always)]
pub(crate) fn exp<V: Register>(x: f64) -> f64 {
    exp_of_sum::<V>(x, -0.0)
}

/// exp(x) - 1, which stops growing at 40.
#[inline(always)]
fn exp_minus_one<V: Register>(x: f64) -> f64 {
    let (n, growth) = reduce::<V>(x.clamp(-40.0, 40.0), -0.0);
    fma::<V>(growth, two_to_the(n), two_to_the(n) - 1.0)
}

#[inline(always)]
pub(crate) fn elu<V: Register>(x: f64, alpha: f64) -> f64 {
    let below = alpha * exp_minus_one::<V>(x);
    if x > 0.0 { x } else { below }
}

/// t / (t + 2) with t = exp(2 |x|) - 1, which does not cancel near zero.
#[inline(always)]
pub(crate) fn tanh<V: Register>(x: f64) -> f64 {
    let t = exp_minus_one::<V>(2.0 * x.abs());
    (t / (t + 2.0)).copysign(x)
}

#[inline(always)]
pub(crate) fn sigmoid<V: Register>(x: f64) -> f64 {
    let e = exp::<V>(-x.abs());
    (if x < 0.0 { e } else { 1.0 }) / (1.0 + e)
}

#[inline(always)]
pub(crate) fn silu<V: Register>(x: f64) -> f64 {
    gated(x, sigmoid::<V>(x))
}

/// x times a gate, which wins where it is shut and x is infinite.
#[inline(always)]
pub(super) fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { -0.0 } else { x * gate }
}

/// The first 26 bits, whose product with another head, or with what is left over, is exact.
#[inline(always)]
pub(super) fn head(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & (u64::MAX << 27))
}
