//! Powers. The logarithm's error is multiplied by the exponent, so it is taken in f64; as with the
//! sine, the compiler vectorises the loop.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::polynomial::{WIDE_ROUNDER, wide_polynomial};

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// With the special cases of C's `pow`.
#[inline(always)]
pub(crate) fn pow(base: f32, exponent: f32) -> f32 {
    let size = base.abs();
    let doublings = if size == 0.0 {
        f64::NEG_INFINITY
    } else {
        log2(size.into())
    };
    let doublings = if size < f32::INFINITY {
        doublings
    } else {
        size.into()
    };
    let magnitude = exp2(doublings * f64::from(exponent)) as f32;

    let is_whole = exponent.trunc() == exponent;
    let is_odd = is_whole & ((0.5 * exponent).trunc() != 0.5 * exponent);
    let is_one = (exponent == 0.0) | (base == 1.0) | ((size == 1.0) & exponent.is_infinite());
    let is_complex = (base < 0.0) & (size < f32::INFINITY) & !is_whole;
    let signed = if is_odd {
        magnitude.copysign(base)
    } else {
        magnitude
    };
    let real = if is_complex { f32::NAN } else { signed };
    if is_one { 1.0 } else { real }
}

/// n + 2 atanh(s) / ln 2, where x = 2^n m, m is near 1 and s = (m - 1) / (m + 1).
#[inline(always)]
fn log2(x: f64) -> f64 {
    const SERIES: [f64; 7] = [
        1.0,
        1.0 / 3.0,
        0.2,
        1.0 / 7.0,
        1.0 / 9.0,
        1.0 / 11.0,
        1.0 / 13.0,
    ];
    const ONE: u64 = 1f64.to_bits();
    let biased = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> FRACTION_BITS;
    let m = f64::from_bits(
        x.to_bits()
            .wrapping_sub(biased << FRACTION_BITS)
            .wrapping_add(ONE),
    );
    let n = f64::from_bits(WIDE_ROUNDER.to_bits() | biased) - (WIDE_ROUNDER + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    n + 2.0 * LOG2_E * s * wide_polynomial(s * s, SERIES)
}

/// Good to 2^-32, and right beyond the range of f32 only in that it is beyond it.
#[inline(always)]
fn exp2(x: f64) -> f64 {
    const SERIES: [f64; 9] = [
        1.0,
        1.0,
        0.5,
        1.0 / 6.0,
        1.0 / 24.0,
        1.0 / 120.0,
        1.0 / 720.0,
        1.0 / 5040.0,
        1.0 / 40320.0,
    ];
    let x = x.clamp(-200.0, 200.0);
    let rounded = x + (WIDE_ROUNDER + 1023.0);
    let r = (x - (rounded - (WIDE_ROUNDER + 1023.0))) * LN_2;
    wide_polynomial(r, SERIES) * f64::from_bits(rounded.to_bits() << FRACTION_BITS)
}
