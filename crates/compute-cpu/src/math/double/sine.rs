//! Sine and cosine, up to [`LARGEST_ANGLE`](crate::math::LARGEST_ANGLE).

use std::f64::consts::FRAC_2_PI;

use crate::math::polynomial::{WIDE_ROUNDER, fma, taylor, wide_polynomial};
use crate::simd::Register;

/// Pi / 2 as two parts of 33 bits, whose multiples up to 2^20 are exact, and a tail.
const QUARTER_TURN: [f64; 3] = [
    1.570_796_326_734_125_6,
    6.077_100_506_303_966e-11,
    2.022_266_248_795_950_6e-21,
];

#[inline(always)]
pub(crate) fn sin<V: Register>(x: f64) -> f64 {
    advanced_sine::<V>(x, 0)
}

#[inline(always)]
pub(crate) fn cos<V: Register>(x: f64) -> f64 {
    advanced_sine::<V>(x, 1)
}

/// The sine of x and `lead` quarter turns.
#[inline(always)]
fn advanced_sine<V: Register>(x: f64, lead: u64) -> f64 {
    /// (r - sin r) / r^3 and (1 - cos r) / r^2, in r^2.
    const SINE: [f64; 8] = taylor(3, 2, -1.0);
    const COSINE: [f64; 8] = taylor(2, 2, -1.0);
    let rounded = fma::<V>(x, FRAC_2_PI, WIDE_ROUNDER);
    let (turns, quadrant) = (rounded - WIDE_ROUNDER, rounded.to_bits().wrapping_add(lead));
    let mut r = x;
    for part in QUARTER_TURN {
        r = fma::<V>(turns, -part, r);
    }
    let z = r * r;
    let sine = fma::<V>(-r * z, wide_polynomial::<V, _>(z, SINE), r).copysign(r);
    let cosine = fma::<V>(-z, wide_polynomial::<V, _>(z, COSINE), 1.0);
    let value = if quadrant & 1 == 0 { sine } else { cosine };
    f64::from_bits(value.to_bits() ^ (quadrant >> 1 << 63))
}
