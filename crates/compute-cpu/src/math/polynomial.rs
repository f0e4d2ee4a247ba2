//! What the approximations are built from.

use crate::simd::{Register, Vector};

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

/// `x * factor + addend`, with the product rounded where the CPU cannot fuse them.
#[inline(always)]
pub(super) fn fma<V: Register>(x: f64, factor: f64, addend: f64) -> f64 {
    if V::FUSES {
        x.mul_add(factor, addend)
    } else {
        x * factor + addend
    }
}

/// As [`polynomial`], for one f64. The higher terms are two chains in x^2, which halves the wait.
#[inline(always)]
pub(super) fn wide_polynomial<V: Register, const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let (mut high, mut low) = (coefficients[N - 1], coefficients[N - 2]);
    let mut power = N - 2;
    while power > 1 {
        power -= 1;
        (high, low) = (low, fma::<V>(high, x * x, coefficients[power]));
    }
    fma::<V>(fma::<V>(high, x, low), x, coefficients[0])
}

/// Term `i` is `sign^i / (first + step i)!`.
pub(super) const fn taylor<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut index) = ([0.0; N], 0);
    let (mut factorial, mut factor) = (1.0, 1);
    while index < N {
        while factor <= first + step * index {
            factorial *= factor as f64;
            factor += 1;
        }
        terms[index] = 1.0 / factorial;
        factorial *= sign;
        index += 1;
    }
    terms
}
