//! The natural logarithm, and powers.

use super::exp::{LIMIT, LN_2, exp_of_sum, head};
use crate::math::polynomial::{fma, wide_polynomial};
use crate::math::pow::{GROUP, apply_special_cases, atanh_series, split_near_one};
use crate::simd::Register;
use crate::walk::pieces;

/// 2 atanh(s) = 2 s + s^3 `SERIES`(s^2), for s^2 < 0.03.
const SERIES: [f64; 11] = atanh_series(1, 2.0);

/// As [`split_near_one`], for subnormal numbers too.
#[inline(always)]
fn split(x: f64) -> (f64, f64) {
    let is_subnormal = x < f64::MIN_POSITIVE;
    let (n, m) = split_near_one(if is_subnormal {
        x * (1u64 << 54) as f64
    } else {
        x
    });
    (if is_subnormal { n - 54.0 } else { n }, m)
}

/// The logarithm of what is not a positive finite number, and else `usual`.
#[inline(always)]
fn unless_special(x: f64, usual: f64) -> f64 {
    let at_most_zero = if x == 0.0 {
        f64::NEG_INFINITY
    } else {
        f64::NAN
    };
    let positive = if x == f64::INFINITY { x } else { usual };
    if x > 0.0 { positive } else { at_most_zero }
}

/// n ln 2 + 2 atanh(s), where x = 2^n (1 + f) and s = f / (2 + f). Of 2 s = f - s f, the larger
/// term is exact.
#[inline(always)]
pub(crate) fn log<V: Register>(x: f64) -> f64 {
    let (n, m) = split(x);
    let f = m - 1.0;
    let s = f / (2.0 + f);
    let small = fma::<V>(s * s, -wide_polynomial::<V, _>(s * s, SERIES), f);
    unless_special(
        x,
        fma::<V>(n, LN_2[0], f - fma::<V>(s, small, -n * LN_2[1])),
    )
}

/// s = (m - 1) / (m + 1), as a [`head`] and a tail.
#[inline(always)]
fn precise_ratio(m: f64) -> (f64, f64) {
    let (above, below, share) = (m - 1.0, head(m + 1.0), 1.0 / (m + 1.0));
    let s_head = head(above * share);
    let s_tail = ((above - s_head * below) - s_head * (m - (below - 1.0))) * share;
    (s_head, s_tail)
}

/// n ln 2 + 2 atanh(s), as a [`head`] and a tail that are good to about 57 bits.
#[inline(always)]
fn precise_log<V: Register>(n: f64, s_head: f64, s_tail: f64) -> (f64, f64) {
    let s = s_head + s_tail;
    let (large, middle) = (n * LN_2[0], 2.0 * s_head);
    let sum = large + middle;
    let small = ((large - sum) + middle) + fma::<V>(n, LN_2[1], 2.0 * s_tail);
    let rest = fma::<V>(s * s * s, wide_polynomial::<V, _>(s * s, SERIES), small);
    let top = head(sum + rest);
    (top, (sum - top) + rest)
}

/// With the special cases of C's `pow`. The slices have one length.
#[inline(always)]
pub(crate) fn powers<V: Register>(bases: &[f64], exponents: &[f64], y: &mut [f64]) {
    let (mut tails, mut doublings) = ([0.0; GROUP], [0.0; GROUP]);
    for group in pieces(y.len(), GROUP) {
        let (bases, exponents, y) = (
            &bases[group.clone()],
            &exponents[group.clone()],
            &mut y[group],
        );
        for (((y, tail), n), base) in y.iter_mut().zip(&mut tails).zip(&mut doublings).zip(bases) {
            let m;
            (*n, m) = split(base.abs());
            (*y, *tail) = precise_ratio(m);
        }
        for (((y, tail), &n), base) in y.iter_mut().zip(&mut tails).zip(&doublings).zip(bases) {
            (*y, *tail) = precise_log::<V>(n, *y, *tail);
            *y = unless_special(base.abs(), *y);
        }
        for ((y, tail), &exponent) in y.iter_mut().zip(&mut tails).zip(exponents) {
            let (rough, factor) = (exponent * *y, head(exponent));
            let small = fma::<V>(exponent - factor, *y, exponent * *tail);
            (*y, *tail) = if rough.abs() < LIMIT {
                (factor * *y, small)
            } else {
                (rough, 0.0)
            };
        }
        for (y, &tail) in y.iter_mut().zip(&tails) {
            *y = exp_of_sum::<V>(*y, tail);
        }
        apply_special_cases!(f64, bases, exponents, y);
    }
}
