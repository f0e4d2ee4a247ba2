//! Sum, mean, max and argmax. Sums are kept in f64, and added in runs.

use compute_core::op::{Reduce, Reduction};
use compute_core::{DType, Result};

use super::cast::round_each;
use super::elementwise::each_block_uncopied;
use crate::dtypes::{is_float, is_index, share};
use crate::line::{Float, Line, LineMut, with_float};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize};
use crate::sum::RUN;
use crate::view::{Call, Input, Operands, Output};
use crate::walk::pieces;

/// Elements of a row that are converted and reduced together.
const BLOCK: usize = 2048;
/// Independent running results, which the compiler keeps in vector registers.
const LANES: usize = 32;
/// Roughly the time for one element.
const NANOS: f32 = 0.2;

pub(super) fn supports(op: &Reduce) -> bool {
    match op.reduction() {
        Reduction::Sum | Reduction::Mean | Reduction::Max => share(is_float, [op.x(), op.y()]),
        Reduction::ArgMax => is_float(op.x().dtype()) && is_index(op.y().dtype()),
        _ => false,
    }
}

pub(super) fn run<'a>(isa: Isa, op: &'a Reduce, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let (starts, len, stride) = x.layout().split_last_axis();
    let (_, neighbours, gap) = starts.split_last_axis();
    let reducer = Reducer {
        isa,
        reduction: op.reduction(),
        len,
    };
    with_float!(x.dtype(), T => {
        if neighbours >= 8 && (len < LANES || gap.abs() < stride.abs()) {
            // SAFETY: these are the first elements of the rows of `x`.
            let firsts = unsafe { x.with_layout(&starts) };
            each_block_uncopied(firsts, y, len as f32 * NANOS, &|[firsts], y| {
                // SAFETY: these are the elements at `index` in the same rows.
                reducer.across::<T>(|index| unsafe { firsts.shifted(index as isize * stride) }, y)
            })
        } else {
            reducer.along::<T>(x, y)
        }
    })
}

struct Reducer {
    isa: Isa,
    reduction: Reduction,
    len: usize,
}

impl Reducer {
    fn sums(&self) -> bool {
        matches!(self.reduction, Reduction::Sum | Reduction::Mean)
    }

    fn start(&self) -> f64 {
        if self.sums() { 0.0 } else { f64::NEG_INFINITY }
    }

    /// Reduces one row after another.
    fn along<T: Float>(&self, x: Input<'_>, y: Output<'_>) -> Result<()> {
        parallel::each_range(y.layout().len(), 30.0 + self.len as f32 * NANOS, &|range| {
            let positions = y.layout().offsets().skip(range.start).take(range.len());
            for (row, position) in x.rows(range).zip(positions) {
                let (mut value, mut index) = (self.start(), 0);
                for block in pieces(self.len, BLOCK) {
                    let values = &*row.part(block.clone()).read::<T>(self.isa)?;
                    if self.sums() {
                        value += vectorize!(self.isa, V => sum(values));
                        continue;
                    }
                    let largest = vectorize!(self.isa, V => largest(values));
                    if beats(largest.into(), value) {
                        let first = values.iter().position(|&x| !beats(largest, x));
                        (value, index) = (largest.into(), block.start + first.unwrap_or(0));
                    }
                }
                // SAFETY: no other task has this element.
                let y = unsafe { LineMut::new(y.address(position), y.dtype(), 1, 1) };
                self.finish(&mut [value], &[index as i64], y)?;
            }
            Ok(())
        })
    }

    /// Reduces many rows side by side, which suits an axis that is strided or short.
    fn across<'a, T: Float>(
        &self,
        column: impl Fn(usize) -> Line<'a>,
        y: LineMut<'_>,
    ) -> Result<()> {
        let count = y.as_line().len();
        let (mut results, mut indices) = (Scratch::new(count)?, Scratch::new(count)?);
        let (results, indices) = (&mut *results, &mut *indices);
        results.fill(self.start());
        indices.fill(0);
        // The sums of the runs before this one.
        let has_runs = self.sums() && self.len > RUN;
        let mut totals = Scratch::<f64>::new(if has_runs { count } else { 0 })?;
        totals.fill(0.0);
        for index in 0..self.len {
            if index % RUN == 0 {
                for (total, sum) in totals.iter_mut().zip(&mut *results) {
                    *total += std::mem::take(sum);
                }
            }
            let values = &*column(index).read::<T>(self.isa)?;
            vectorize!(self.isa, V => if self.sums() {
                for (sum, &value) in results.iter_mut().zip(values) {
                    *sum += value.into();
                }
            } else {
                for ((best, at), &value) in results.iter_mut().zip(&mut *indices).zip(values) {
                    let better = beats(value.into(), *best);
                    *best = if better { value.into() } else { *best };
                    *at = if better { index as i64 } else { *at };
                }
            });
        }
        for (sum, total) in results.iter_mut().zip(&*totals) {
            *sum += total;
        }
        self.finish(results, indices, y)
    }

    fn finish(&self, values: &mut [f64], indices: &[i64], mut y: LineMut<'_>) -> Result<()> {
        if self.reduction == Reduction::ArgMax {
            return round_each(indices, y);
        }
        if self.reduction == Reduction::Mean {
            values.iter_mut().for_each(|sum| *sum /= self.len as f64);
        }
        if y.as_line().dtype() != DType::F32 {
            return round_each(values, y);
        }
        y.write_bits(|y| {
            y.iter_mut()
                .zip(&*values)
                .for_each(|(y, value)| *y = *value as f32)
        })
    }
}

/// NaN beats every number.
#[inline(always)]
fn beats<T: Float>(challenger: T, best: T) -> bool {
    (challenger > best) | (challenger.is_nan() & !best.is_nan())
}

#[inline(always)]
fn sum<T: Float>(values: &[T]) -> f64 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for (sum, &value) in sums.iter_mut().zip(chunk) {
            *sum += value.into();
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&value| value.into()).sum::<f64>()
}

#[inline(always)]
fn largest<T: Float>(values: &[T]) -> T {
    let larger = |best: T, value: T| {
        if (value > best) | value.is_nan() {
            value
        } else {
            best
        }
    };
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [values[0]; LANES];
    for chunk in chunks {
        for (best, &value) in lanes.iter_mut().zip(chunk) {
            *best = larger(*best, value);
        }
    }
    lanes.iter().chain(rest).copied().fold(values[0], larger)
}
