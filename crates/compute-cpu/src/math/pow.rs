//! Powers. The logarithm's error is multiplied by the exponent, so it is taken in f64; as with the
//! sine, the compiler vectorises the loop.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::polynomial::{WIDE_ROUNDER, fma, taylor, wide_polynomial};
use crate::simd::Register;
use crate::walk::pieces;

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

/// Makes C's `pow` of the powers of the bases' sizes.
macro_rules! apply_special_cases {
    ($T:ty, $bases:ident, $exponents:ident, $y:ident) => {
        for ((y, &base), &exponent) in $y.iter_mut().zip($bases).zip($exponents) {
            let size = base.abs();
            let is_whole = exponent.trunc() == exponent;
            let is_odd = is_whole & ((0.5 * exponent).trunc() != 0.5 * exponent);
            let is_one =
                (exponent == 0.0) | (base == 1.0) | ((size == 1.0) & exponent.is_infinite());
            let is_complex = (base < 0.0) & (size < <$T>::INFINITY) & !is_whole;
            let signed = if is_odd { y.copysign(base) } else { *y };
            let real = if is_complex { <$T>::NAN } else { signed };
            *y = if is_one { 1.0 } else { real };
        }
    };
}
pub(super) use apply_special_cases;

/// Powers take several passes over this many elements. In one loop, the chain of steps is too long
/// for the CPU to overlap enough of them.
pub(super) const GROUP: usize = 256;

/// With the special cases of C's `pow`. The slices have one length.
#[inline(always)]
pub(crate) fn powers<V: Register>(bases: &[f32], exponents: &[f32], y: &mut [f32]) {
    let (mut all_doublings, mut fractions) = ([0.0; GROUP], [0.0; GROUP]);
    for group in pieces(y.len(), GROUP) {
        let (bases, exponents, y) = (
            &bases[group.clone()],
            &exponents[group.clone()],
            &mut y[group],
        );
        for ((n, s), base) in all_doublings.iter_mut().zip(&mut fractions).zip(bases) {
            let m;
            (*n, m) = split_near_one(base.abs().into());
            *s = (m - 1.0) / (m + 1.0);
        }
        // log2(2^n m) = n + 2 atanh(s) / ln 2.
        const SERIES: [f64; 6] = atanh_series(0, 2.0 * LOG2_E);
        for (n, &s) in all_doublings.iter_mut().zip(&fractions[..y.len()]) {
            *n = fma::<V>(s, wide_polynomial::<V, _>(s * s, SERIES), *n);
        }
        let mut is_usual = true;
        for (&base, exponent) in bases.iter().zip(exponents) {
            is_usual &= (base > 0.0) & (base + exponent.abs() < f32::INFINITY);
        }
        if !is_usual {
            for (doublings, base) in all_doublings.iter_mut().zip(bases) {
                let finite = if *base == 0.0 {
                    f64::NEG_INFINITY
                } else {
                    *doublings
                };
                *doublings = if base.is_finite() {
                    finite
                } else {
                    base.abs().into()
                };
            }
        }
        for ((power, r), &exponent) in all_doublings.iter_mut().zip(&mut fractions).zip(exponents) {
            // Beyond the range of f32, it need only be beyond it.
            let doublings = (*power * f64::from(exponent)).clamp(-200.0, 200.0);
            *power = doublings + (WIDE_ROUNDER + 1023.0);
            *r = (doublings - (*power - (WIDE_ROUNDER + 1023.0))) * LN_2;
        }
        /// Good to 2^-27.
        const EXP: [f64; 8] = taylor(0, 1, 1.0);
        for ((y, power), &r) in y.iter_mut().zip(&all_doublings).zip(&fractions) {
            *y = (wide_polynomial::<V, _>(r, EXP)
                * f64::from_bits(power.to_bits() << FRACTION_BITS)) as f32;
        }
        if !is_usual {
            apply_special_cases!(f32, bases, exponents, y);
        }
    }
}

/// n and m, where the normal number x is 2^n m, and m is within a factor sqrt(2) of 1.
#[inline(always)]
pub(super) fn split_near_one(x: f64) -> (f64, f64) {
    const ONE: u64 = 1f64.to_bits();
    let biased = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> FRACTION_BITS;
    let m = x
        .to_bits()
        .wrapping_sub(biased << FRACTION_BITS)
        .wrapping_add(ONE);
    let n = f64::from_bits(WIDE_ROUNDER.to_bits() | biased) - (WIDE_ROUNDER + 1023.0);
    (n, f64::from_bits(m))
}

/// The series of `scale` atanh(s) / s in s^2, from its term `first` on.
pub(super) const fn atanh_series<const N: usize>(first: usize, scale: f64) -> [f64; N] {
    let (mut terms, mut index) = ([0.0; N], 0);
    while index < N {
        terms[index] = scale / (2 * (first + index) + 1) as f64;
        index += 1;
    }
    terms
}
