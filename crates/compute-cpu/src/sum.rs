//! Long sums in f64.

/// Terms that are added one after another, before they join the total.
pub(crate) const RUN: usize = 2048;

/// The sum of `terms`, added in runs so that its error does not grow in step with their number.
#[inline(always)]
pub(crate) fn sum_in_runs(mut terms: impl ExactSizeIterator<Item = f64>) -> f64 {
    let runs = terms.len().div_ceil(RUN);
    (0..runs)
        .map(|_| terms.by_ref().take(RUN).sum::<f64>())
        .sum()
}
