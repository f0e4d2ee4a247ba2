//! What the approximations are built from.

use crate::simd::Vector;

/// Adding this rounds a small value to an integer n, and leaves the biased exponent of 2^n in
/// the lowest bits of the sum.
pub(super) const ROUNDER: f32 = 12_582_912.0 + 127.0;

/// Horner's rule; the constant term comes first.
#[inline(always)]
pub(super) fn polynomial<V: Vector, const N: usize>(x: V, coefficients: [f32; N]) -> V {
    let mut sum = V::splat(coefficients[N - 1]);
    let mut power = N - 1;
    while power > 0 {
        power -= 1;
        sum = sum.mul_add(x, V::splat(coefficients[power]));
    }
    sum
}

/// Adding this rounds a small f64 to an integer, and leaves that in the lowest bits of the sum.
pub(super) const WIDE_ROUNDER: f64 = (3u64 << 51) as f64;

/// As [`polynomial`], for one f64.
#[inline(always)]
pub(super) fn wide_polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    let mut power = N - 1;
    while power > 0 {
        power -= 1;
        sum = sum * x + coefficients[power];
    }
    sum
}
