//! Running results for the lanes of a sheet, which reductions, softmax and norms share.

use compute_core::Result;

use crate::brick::Sheet;
use crate::fold::{RUN, larger};
use crate::number::{Number, Total};
use crate::scratch::Scratch;
use crate::simd::{Isa, prefetch, vectorize, vectorize_loop};

/// A sum for each lane, added in runs.
pub(super) struct Sums<S> {
    runs: Scratch<S>,
    totals: Scratch<S>,
    lanes: usize,
    /// The elements in this run, and whether there was one before.
    added: usize,
    has_totals: bool,
}

impl<S: Total> Sums<S> {
    pub fn new(most_lanes: usize) -> Result<Self> {
        Ok(Self {
            runs: Scratch::new(most_lanes)?,
            totals: Scratch::new(most_lanes)?,
            lanes: 0,
            added: 0,
            has_totals: false,
        })
    }

    pub fn start(&mut self, sheet: &Sheet<'_>) {
        (self.lanes, self.added, self.has_totals) = (sheet.lanes, 0, false);
        self.runs[..self.lanes].fill(S::zeroed());
    }

    /// The lanes to which the caller will add a brick of `elements`.
    pub fn lanes_for(&mut self, elements: usize) -> &mut [S] {
        let (runs, totals) = (&mut self.runs[..self.lanes], &mut self.totals[..self.lanes]);
        if self.added >= RUN * self.lanes {
            if !std::mem::replace(&mut self.has_totals, true) {
                totals.fill(S::zeroed());
            }
            for (total, run) in totals.iter_mut().zip(&mut *runs) {
                *total = total.plus(std::mem::replace(run, S::zeroed()));
            }
            self.added = 0;
        }
        self.added += elements;
        runs
    }

    /// Meanwhile it fetches as many bytes from `next` on, as widening leaves the memory bus idle.
    #[inline(never)]
    pub fn add<T: Number<Total = S>>(&mut self, isa: Isa, values: &[T], next: Option<*const u8>) {
        const GROUP: usize = 32;
        let sums = self.lanes_for(values.len());
        vectorize!(isa, V => {
            let mut next = next.unwrap_or(values.as_ptr().cast());
            for terms in values.chunks(sums.len()) {
                let (groups, rest) = terms.as_chunks::<GROUP>();
                for (sums, terms) in sums.as_chunks_mut::<GROUP>().0.iter_mut().zip(groups) {
                    for line in (0..size_of_val(terms)).step_by(64) {
                        prefetch(next.wrapping_add(line));
                    }
                    next = next.wrapping_add(size_of_val(terms));
                    let mut totals = *sums;
                    for (total, &value) in totals.iter_mut().zip(terms) {
                        *total = total.plus(value.total());
                    }
                    *sums = totals;
                }
                for (sum, &value) in sums[groups.len() * GROUP..].iter_mut().zip(rest) {
                    *sum = sum.plus(value.total());
                }
            }
        });
    }

    /// The sum of each column.
    pub fn finish(&mut self, sheet: &Sheet<'_>) -> &mut [S] {
        let runs = &mut self.runs[..self.lanes];
        if self.has_totals {
            for (run, &total) in runs.iter_mut().zip(&*self.totals) {
                *run = run.plus(total);
            }
        }
        sheet.merge(runs, S::plus);
        &mut runs[..sheet.columns]
    }
}

/// Raises each lane to the largest of its values, [mirrored](Number::mirrored) if `least`.
#[inline(never)]
pub(super) fn raise<T: Number>(isa: Isa, values: &[T], least: bool, largest: &mut [T]) {
    vectorize_loop!(
        isa,
        for terms in values.chunks(largest.len()) {
            for (best, &value) in largest.iter_mut().zip(terms) {
                *best = larger(*best, value.mirrored(least));
            }
        }
    );
}
