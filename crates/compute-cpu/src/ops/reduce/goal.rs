//! What a reduction looks for, and how that becomes its result.

use compute_core::Result;
use compute_core::op::Reduction;

use crate::fold::is_nan;
use crate::line::LineMut;
use crate::number::{Number, Total};
use crate::rounding::cast_into;
use crate::simd::Isa;

/// Roughly the time for one term.
pub(super) const NANOS: f32 = 0.15;

#[derive(Clone, Copy)]
pub(super) struct Goal {
    pub isa: Isa,
    pub reduction: Reduction,
    pub terms: usize,
}

impl Goal {
    /// If so, the kernels look for the largest of the [mirrored](Number::mirrored) terms.
    pub fn wants_least(&self) -> bool {
        matches!(self.reduction, Reduction::Min | Reduction::ArgMin)
    }

    pub fn store_sums<S: Total>(&self, sums: &mut [S], y: LineMut<'_>) -> Result<()> {
        if self.reduction == Reduction::Mean {
            sums.iter_mut()
                .for_each(|sum| *sum = sum.divided_by(self.terms));
        }
        S::store(self.isa, sums, y)
    }

    pub fn store_extremes<T: Number>(
        &self,
        largest: &mut [T],
        indices: &[i64],
        y: LineMut<'_>,
    ) -> Result<()> {
        if self.reduction.gives_index() {
            return i64::store(self.isa, indices, y);
        }
        if self.wants_least() {
            largest.iter_mut().for_each(|it| *it = it.mirrored(true));
        }
        cast_into(self.isa, largest, y)
    }
}

/// NaN beats every number.
#[inline(always)]
pub(super) fn beats<T: Number>(challenger: T, best: T) -> bool {
    (challenger > best) | (is_nan(challenger) & !is_nan(best))
}
