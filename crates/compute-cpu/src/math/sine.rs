//! Sine and cosine. The angle is reduced in f64, so these are written for one element, with no
//! branch or call, and the compiler vectorises their loop.

use std::f64::consts::FRAC_1_PI;

use super::polynomial::{WIDE_ROUNDER, taylor, wide_polynomial};
use crate::simd::Register;

/// Past this the reduction is not exact, and the caller must use another function.
pub(crate) const LARGEST_ANGLE: f32 = 1_048_576.0;

/// Pi as a head of 33 bits, whose multiples up to 2^20 are exact, and a tail.
const PI: [f64; 2] = [3.141_592_653_468_251_2, 1.215_420_101_301_238_4e-10];

/// Taylor's series of sin(r) / r in r^2. Its next term is under 2^-30 for |r| <= pi / 2.
const SERIES: [f64; 7] = taylor(1, 2, -1.0);

#[inline(always)]
pub(crate) fn sin<V: Register>(x: f32) -> f32 {
    advanced_sine::<V>(x, 0.0)
}

#[inline(always)]
pub(crate) fn cos<V: Register>(x: f32) -> f32 {
    advanced_sine::<V>(x, 0.5)
}

/// sin(x + lead pi) = (-1)^n sin(r), where x + lead pi = n pi + r.
#[inline(always)]
fn advanced_sine<V: Register>(x: f32, lead: f64) -> f32 {
    let x = f64::from(x);
    let rounded = x * FRAC_1_PI + lead + WIDE_ROUNDER;
    let half_turns = rounded - WIDE_ROUNDER - lead;
    let r = x - half_turns * PI[0] - half_turns * PI[1];
    let sine = r * wide_polynomial::<V, _>(r * r, SERIES);
    f64::from_bits(sine.to_bits() ^ (rounded.to_bits() << 63)) as f32
}
