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
