//! Sums and extremes along axes. Sums of floats are kept in f64, and added in runs.

use compute_core::op::{Operand, Reduce, ReduceAxes, Reduction};
use compute_core::{DType, Result};

use super::elementwise::each_block_uncopied;
use crate::dtypes::{is_index, is_integer, is_number, share};
use crate::line::{Line, LineMut};
use crate::number::{Number, Total, map_scalars, with_number};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize};
use crate::sum::RUN;
use crate::view::{Call, Input, Operands, Output};
use crate::walk::{self, axis_from_end, pieces};

/// Elements of a row that are converted and reduced together.
const BLOCK: usize = 2048;
/// Independent running results, which the compiler keeps in vector registers.
const LANES: usize = 32;
/// Roughly the time for one element.
const NANOS: f32 = 0.2;

pub(super) fn supports(op: &Reduce) -> bool {
    knows(op.reduction(), op.x(), op.y())
}

pub(super) fn supports_axes(op: &ReduceAxes) -> bool {
    knows(op.reduction(), op.x(), op.y())
}

fn knows(reduction: Reduction, x: &Operand, y: &Operand) -> bool {
    match reduction {
        Reduction::Sum if is_integer(x.dtype()) && y.dtype() == DType::I64 => true,
        Reduction::Sum | Reduction::Mean | Reduction::Max | Reduction::Min => {
            share(is_number, [x, y])
        }
        Reduction::ArgMax | Reduction::ArgMin => is_number(x.dtype()) && is_index(y.dtype()),
        _ => false,
    }
}

pub(super) fn run<'a>(isa: Isa, op: &'a Reduce, call: &mut Call<'a>) -> Result<()> {
    reduce(
        isa,
        op.reduction(),
        call.view(op.x())?,
        call.view_mut(op.y())?,
    )
}

pub(super) fn run_axes<'a>(isa: Isa, op: &'a ReduceAxes, call: &mut Call<'a>) -> Result<()> {
    reduce(
        isa,
        op.reduction(),
        call.view(op.x())?,
        call.view_mut(op.y())?,
    )
}

fn reduce(isa: Isa, reduction: Reduction, x: Input<'_>, y: Output<'_>) -> Result<()> {
    let (starts, terms) = ReduceAxes::split(x.layout(), y.layout())?;
    let ((len, stride), (neighbours, gap)) = (axis_from_end(&terms, 0), axis_from_end(&starts, 0));
    // SAFETY: both layouts are parts of that of `x`.
    let (firsts, terms) = unsafe { (x.with_layout(&starts), x.with_layout(&terms)) };
    let reducer = Reducer {
        isa,
        reduction,
        terms,
        count: terms.layout().len(),
    };
    with_number!(x.dtype(), T => {
        if neighbours >= 8 && (len < LANES || gap.abs() < stride.abs()) {
            let nanos = reducer.count as f32 * NANOS;
            each_block_uncopied([firsts], y, nanos, &|[firsts], y| reducer.across::<T>(firsts, y))
        } else {
            reducer.along::<T>(firsts, y)
        }
    })
}

struct Reducer<'a> {
    isa: Isa,
    reduction: Reduction,
    /// Those of the first result. The others' lie in the same way after their own first terms.
    terms: Input<'a>,
    count: usize,
}

impl Reducer<'_> {
    fn wants_least(&self) -> bool {
        matches!(self.reduction, Reduction::Min | Reduction::ArgMin)
    }

    /// How far a position is from the first term of the first result.
    fn distance(&self, position: usize) -> isize {
        position.wrapping_sub(self.terms.layout().offset()) as isize
    }

    /// Makes one result after another.
    fn along<T: Number>(&self, firsts: Input<'_>, y: Output<'_>) -> Result<()> {
        let rows = walk::count(self.terms.layout(), 1);
        parallel::each_range(
            y.layout().len(),
            30.0 * rows as f32 + self.count as f32 * NANOS,
            &|range| {
                let positions = firsts.layout().offsets().skip(range.start);
                let positions = positions.zip(y.layout().offsets().skip(range.start));
                for (first, position) in positions.take(range.len()) {
                    // SAFETY: these are the terms of this result.
                    let rows = self
                        .terms
                        .rows(0..rows)
                        .map(|row| unsafe { row.shifted(self.distance(first)) });
                    let (value, index) = self.of_rows::<T>(rows)?;
                    // SAFETY: no other task has this element.
                    let y = unsafe { LineMut::new(y.address(position), y.dtype(), 1, 1) };
                    self.finish(&mut [value], &[index as i64], y)?;
                }
                Ok(())
            },
        )
    }

    /// The result, and its place in its row if it is one of the terms.
    fn of_rows<'a, T: Number>(
        &self,
        rows: impl Iterator<Item = Line<'a>>,
    ) -> Result<(T::Total, usize)> {
        let (mut total, mut best, least) = (T::zeroed().total(), None, self.wants_least());
        let (mut run, mut blocks) = (total, 0);
        for row in rows {
            for block in pieces(row.len(), BLOCK) {
                let values = &*T::read(row.part(block.clone()), self.isa)?;
                if self.reduction.adds() {
                    run = run.plus(vectorize!(self.isa, V => sum(values)));
                    blocks += 1;
                    if blocks % RUN == 0 {
                        total = total.plus(std::mem::replace(&mut run, T::zeroed().total()));
                    }
                    continue;
                }
                let extreme = vectorize!(self.isa, V => match least {
                    true => extreme::<T, true>(values),
                    false => extreme::<T, false>(values),
                });
                if best.is_none_or(|(best, _)| beats(least, extreme, best)) {
                    let first = values.iter().position(|&x| !beats(least, extreme, x));
                    best = Some((extreme, block.start + first.unwrap_or(0)));
                }
            }
        }
        Ok(best.map_or((total.plus(run), 0), |(best, index)| (best.total(), index)))
    }

    /// Makes many results side by side, which suits an axis that is strided or short.
    fn across<T: Number>(&self, firsts: Line<'_>, y: LineMut<'_>) -> Result<()> {
        let (count, least, zero) = (firsts.len(), self.wants_least(), T::zeroed().total());
        let (mut results, mut indices) = (Scratch::new(count)?, Scratch::new(count)?);
        let (results, indices) = (&mut *results, &mut *indices);
        map_scalars(&T::read(firsts, self.isa)?, results, T::total);
        indices.fill(0);
        // The sums of the runs before this one.
        let has_runs = self.reduction.adds() && self.count > RUN;
        let mut totals = Scratch::new(if has_runs { count } else { 0 })?;
        totals.fill(zero);
        for (index, position) in self.terms.layout().offsets().enumerate().skip(1) {
            if index % RUN == 0 {
                for (total, sum) in totals.iter_mut().zip(&mut *results) {
                    *total = total.plus(std::mem::replace(sum, zero));
                }
            }
            // SAFETY: these are the terms at `index` of the same results.
            let values = &*T::read(unsafe { firsts.shifted(self.distance(position)) }, self.isa)?;
            vectorize!(self.isa, V => if self.reduction.adds() {
                for (sum, &value) in results.iter_mut().zip(values) {
                    *sum = sum.plus(value.total());
                }
            } else {
                for ((best, at), &value) in results.iter_mut().zip(&mut *indices).zip(values) {
                    let better = beats(least, value.total(), *best);
                    *best = if better { value.total() } else { *best };
                    *at = if better { index as i64 } else { *at };
                }
            });
        }
        for (sum, total) in results.iter_mut().zip(&*totals) {
            *sum = sum.plus(*total);
        }
        self.finish(results, indices, y)
    }

    fn finish<T: Total>(&self, values: &mut [T], indices: &[i64], y: LineMut<'_>) -> Result<()> {
        if self.reduction.gives_index() {
            return i64::store(indices, y);
        }
        if self.reduction == Reduction::Mean {
            values
                .iter_mut()
                .for_each(|sum| *sum = sum.divided_by(self.count));
        }
        T::store(values, y)
    }
}

/// NaN beats every number.
#[inline(always)]
fn beats<T: Number>(least: bool, challenger: T, best: T) -> bool {
    (least & (challenger < best))
        | (!least & (challenger > best))
        | (is_nan(challenger) & !is_nan(best))
}

#[inline(always)]
fn is_nan<T: Number>(value: T) -> bool {
    value.partial_cmp(&value).is_none()
}

#[inline(always)]
fn sum<T: Number>(values: &[T]) -> T::Total {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let zero = T::zeroed().total();
    let mut sums = [zero; LANES];
    for chunk in chunks {
        for (sum, &value) in sums.iter_mut().zip(chunk) {
            *sum = sum.plus(value.total());
        }
    }
    let rest = rest.iter().fold(zero, |sum, value| sum.plus(value.total()));
    sums.into_iter().fold(zero, Total::plus).plus(rest)
}

#[inline(always)]
fn extreme<T: Number, const LEAST: bool>(values: &[T]) -> T {
    let better = |best: T, value: T| {
        let wins = if LEAST { value < best } else { value > best };
        if wins | is_nan(value) { value } else { best }
    };
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [values[0]; LANES];
    for chunk in chunks {
        for (best, &value) in lanes.iter_mut().zip(chunk) {
            *best = better(*best, value);
        }
    }
    lanes.iter().chain(rest).copied().fold(values[0], better)
}
