//! The tight test: holds the sums in a result to what rounding really leaves (see `rounding.rs`).
//!
//! A limit costs many passes over a sum's terms, so only some elements of each slab are examined:
//! those that are furthest off, and some from all over.

use compute_core::{DType, Scalar};

use crate::contract::{Allowed, Arithmetic, spacing};
use crate::family::Limit;
use crate::tensor::{Tensor, show, unravel, widen};

/// How many elements of either kind are examined.
const EXAMINED: usize = 96;
/// Fewer elements than this may all be rounded one way by chance.
const LEAST_FOR_A_SHIFT: usize = 32;

#[derive(Default)]
pub(crate) struct Tight {
    examined: usize,
    beyond: usize,
    /// The element that used most of its limit.
    worst: Option<Examined>,
    shift: Shift,
}

#[derive(Clone, Copy)]
struct Examined {
    index: usize,
    got: f64,
    value: f64,
    /// With the rounding to a 16-bit dtype.
    limit: f64,
    share: f64,
}

/// A test of a whole 16-bit result. One element may be a whole ULP off, which hides much. But a
/// kernel rounds them all in one way, to nearest or toward zero, and over many elements a small
/// shift carries some across a boundary that this rounding would have kept to.
///
/// Each field is the largest error that there must have been before, as a share of its limit.
#[derive(Default)]
struct Shift {
    /// If it rounds to nearest: toward zero, and away from it.
    short: f64,
    long: f64,
    /// If it rounds toward zero.
    truncated: f64,
}

impl Tight {
    /// Examines a slab whose first element is number `start` of its output. Gives the share of
    /// the bounds that are too wide which are still so with their limits.
    pub(crate) fn add(
        &mut self,
        start: usize,
        result: &Tensor,
        bounds: &[Allowed],
        limit: &Limit<'_>,
    ) -> f64 {
        let (dtype, values) = (result.spec.dtype(), result.values());
        let (spread, furthest) = choose(dtype, &values, bounds);
        let (mut were_wide, mut are_wide) = (0, 0);
        for (rank, &index) in spread.iter().chain(&furthest).enumerate() {
            let Allowed::Near { value, .. } = bounds[index] else {
                continue;
            };
            let limit = limit(index, value);
            let allowed = Arithmetic(dtype).within(value, limit);
            if rank < spread.len() && bounds[index].is_too_wide() {
                were_wide += 1;
                are_wide += u32::from(allowed.is_too_wide());
            }
            self.examine(start + index, dtype, result.element(index), value, limit);
        }
        f64::from(are_wide) / f64::from(were_wide.max(1))
    }

    fn examine(&mut self, index: usize, dtype: DType, element: &[u8], value: f64, mut limit: f64) {
        let got = widen(dtype, element);
        let mut share = Arithmetic(dtype)
            .within(value, limit)
            .share_used(dtype, element);
        if dtype.is_half() {
            let ulp = spacing(got.abs().max(value.abs()).min(f32::MAX.into()), dtype);
            if got.is_finite() && share > 0.0 {
                let outward = (got - value) * value.signum();
                self.shift.add(outward / limit, ulp / limit);
                if share <= 1.0 {
                    // The rounding of the result says nothing of how near the sum came.
                    share = share.min((outward.abs() - ulp) / limit).max(0.0);
                }
            }
            limit += ulp;
        }
        self.examined += 1;
        self.beyond += usize::from(share > 1.0);
        if self.worst.is_none_or(|worst| share > worst.share) {
            self.worst = Some(Examined {
                index,
                got,
                value,
                limit,
                share,
            });
        }
    }

    fn shift_share(&self) -> f64 {
        let Shift {
            short,
            long,
            truncated,
        } = self.shift;
        // Errors on both sides are no shift: they come from rounding twice, which the contract bounds.
        if self.examined < LEAST_FOR_A_SHIFT || short.min(long) > 1.0 {
            return 0.0;
        }
        short.max(long).min(truncated)
    }

    /// How near the result came to failing, which is at 1, if anything was examined.
    pub(crate) fn share(&self) -> Option<f64> {
        Some(self.worst?.share.max(self.shift_share()))
    }

    /// What is wrong, if anything, and the row-major index of an element that shows it.
    pub(crate) fn explain(
        &self,
        name: &str,
        shape: &[usize],
        dtype: DType,
    ) -> Option<(String, usize)> {
        let Examined {
            index,
            got,
            value,
            limit,
            share,
        } = self.worst?;
        let (beyond, examined) = (self.beyond, self.examined);
        let finding = if beyond > 0 {
            let got = show(dtype, &Scalar::Float(got).to_bytes(dtype));
            format!(
                "{beyond} of {examined} examined elements of `{name}` are further off than \
                 rounding errors add up to on this data\n\
                 worst: {name}{:?} got {got}, expected {value:?}, limit {limit:.2e} \
                 (the error is {share:.3e} times that)",
                unravel(index, shape)
            )
        } else if self.shift_share() > 1.0 {
            let side = if self.shift.short > 1.0 {
                "small"
            } else {
                "large"
            };
            format!(
                "`{name}` is too {side} as a whole: no way of rounding to {dtype} explains it, \
                 by {:.1} times what rounding errors add up to on this data",
                self.shift_share()
            )
        } else {
            return None;
        };
        let remark = "every element is within its worst-case bound, so `--worst-case` passes it";
        Some((format!("{finding}\n{remark}"), index))
    }
}

impl Shift {
    /// Both are in units of the element's limit; `outward` is its error, away from zero.
    fn add(&mut self, outward: f64, ulp: f64) {
        self.short = self.short.max(-outward - ulp / 2.0);
        self.long = self.long.max(outward - ulp / 2.0);
        self.truncated = self.truncated.max(outward).max(-outward - ulp);
    }
}

/// Of the elements that may be inexact: some from all over, and of the rest the furthest off.
fn choose(dtype: DType, values: &[f64], bounds: &[Allowed]) -> (Vec<usize>, Vec<usize>) {
    let distance = |(index, (got, allowed)): (usize, (&f64, &Allowed))| match *allowed {
        Allowed::Near { value, bound } if value.is_finite() && bound > 0.0 => {
            let stored = if dtype.is_half() {
                spacing(value, dtype) / 2.0
            } else {
                0.0
            };
            Some((((got - value).abs() - stored) / bound, index))
        }
        _ => None,
    };
    let mut rest: Vec<_> = values
        .iter()
        .zip(bounds)
        .enumerate()
        .filter_map(distance)
        .collect();
    let mut spread = Vec::new();
    // Steps of the golden ratio keep time with no row or tile.
    let mut place = 0f64;
    while spread.len() < EXAMINED && !rest.is_empty() {
        spread.push(rest.swap_remove((place * rest.len() as f64) as usize).1);
        place = (place + 0.618_033_988_749_895).fract();
    }
    if rest.len() > EXAMINED {
        rest.select_nth_unstable_by(EXAMINED, |first, second| second.0.total_cmp(&first.0));
        rest.truncate(EXAMINED);
    }
    (spread, rest.into_iter().map(|(_, index)| index).collect())
}
