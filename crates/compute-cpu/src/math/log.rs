//! The natural logarithm. It needs integer lanes, which [`Vector`](crate::simd::Vector) lacks, so
//! it is written for one element, with no branch or call, and the compiler vectorises its loop.

use std::f32::consts::FRAC_1_SQRT_2;

use super::exp::LN_2;

const FRACTION_BITS: i32 = f32::MANTISSA_DIGITS as i32 - 1;

/// n ln 2 + ln(1 + f), where x = 2^n (1 + f) and 1 + f is within a factor sqrt(2) of 1.
#[inline(always)]
pub(crate) fn log(x: f32) -> f32 {
    let (normal, raised_by) = if x < f32::MIN_POSITIVE {
        (x * (1 << FRACTION_BITS) as f32, FRACTION_BITS)
    } else {
        (x, 0)
    };
    let bits = normal.to_bits() as i32;
    let doublings = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> FRACTION_BITS;
    let f = f32::from_bits(bits.wrapping_sub(doublings << FRACTION_BITS) as u32) - 1.0;
    let n = doublings.wrapping_sub(raised_by) as f32;

    // ln(1 + f) = 2 atanh(s) = 2 s + s rest, and 2 s = f - s f, whose larger term is exact.
    // With s^2 < 0.03, the series' next term is under 2^-28 of the result.
    let s = f / (2.0 + f);
    let z = s * s;
    let rest = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    let finite = n * LN_2[0] + (f - (s * (f - rest) - n * LN_2[1]));

    let at_most_zero = if x == 0.0 {
        f32::NEG_INFINITY
    } else {
        f32::NAN
    };
    let positive = if x == f32::INFINITY { x } else { finite };
    if x > 0.0 { positive } else { at_most_zero }
}
