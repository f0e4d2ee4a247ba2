//! Sums and extremes of slices, in loops that the compiler vectorises.

use std::hint::select_unpredictable;

use crate::number::{Number, Total};

/// Terms that are added one after another, before they join the total.
pub(crate) const RUN: usize = 2048;
/// Independent running results, which stay in vector registers.
const LANES: usize = 32;

/// The sum of `terms`, added in runs so that its error does not grow in step with their number.
#[inline(always)]
pub(crate) fn sum_in_runs(mut terms: impl ExactSizeIterator<Item = f64>) -> f64 {
    let runs = terms.len().div_ceil(RUN);
    (0..runs)
        .map(|_| terms.by_ref().take(RUN).sum::<f64>())
        .sum()
}

/// The sum of `term` of each value, with a run in each lane at a time.
#[inline(always)]
pub(crate) fn sum_of<T: Copy, S: Total>(values: &[T], term: impl Fn(T) -> S) -> S {
    let mut total = S::zeroed();
    if S::IS_INTEGER {
        for &value in values {
            total = total.plus(term(value));
        }
        return total;
    }
    for values in values.chunks(RUN * LANES) {
        let (chunks, rest) = values.as_chunks::<LANES>();
        let mut sums = [S::zeroed(); LANES];
        for chunk in chunks {
            for (sum, &value) in sums.iter_mut().zip(chunk) {
                *sum = sum.plus(term(value));
            }
        }
        let rest = rest
            .iter()
            .fold(S::zeroed(), |sum, &value| sum.plus(term(value)));
        let eight = halved::<S, 8>(&halved::<S, 16>(&sums));
        total = total.plus(eight.into_iter().fold(rest, S::plus));
    }
    total
}

/// Each step has a size of its own, or the lanes would be kept in memory.
#[inline(always)]
fn halved<S: Total, const HALF: usize>(sums: &[S]) -> [S; HALF] {
    std::array::from_fn(|lane| sums[lane].plus(sums[HALF + lane]))
}

/// NaN wins.
#[inline(always)]
pub(crate) fn larger<T: Number>(best: T, value: T) -> T {
    select_unpredictable((value > best) | is_nan(value), value, best)
}

#[inline(always)]
pub(crate) fn is_nan<T: Number>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}
