//! Makes one result after another, which suits terms in long rows.

use bytemuck::Zeroable;
use compute_core::{Layout, Result};

use super::goal::{Goal, NANOS, beats};
use crate::brick::{Brick, Bricks, StageMut, follow_memory};
use crate::fold::{RUN, is_nan, sum_of};
use crate::line::{Line, LineMut};
use crate::number::{Number, Total, with_number};
use crate::parallel;
use crate::simd::vectorize;
use crate::view::{Input, Output};
use crate::walk::{self, pieces};

/// Elements of a row that are converted and reduced together.
const BLOCK: usize = 4096;
/// The most results that are stored together.
const GROUP: usize = 64;
const ROW_NANOS: f32 = 15.0;

/// `terms` are those of the first result, and `starts` has the first term of each.
///
/// # Safety
/// From each of `starts`, the layout of `terms` addresses elements of its tensor.
pub(super) unsafe fn reduce(
    goal: Goal,
    terms: Input<'_>,
    starts: &Layout,
    y: Output<'_>,
) -> Result<()> {
    let mut layouts = [*starts, *y.layout()];
    follow_memory(&mut layouts, 0)?;
    let [starts, results] = &layouts;
    let rows = Rows {
        goal,
        terms,
        count: walk::count(terms.layout(), 1),
        first: terms.rows(0..1).next().unwrap_or(Line::EMPTY),
    };
    let groups = Bricks::in_order(starts.shape(), (8 * BLOCK / goal.terms).clamp(1, GROUP));
    let nanos = ROW_NANOS * rows.count as f32 + NANOS * goal.terms as f32;
    let nanos = nanos * groups.most_elements() as f32;
    parallel::each_range(groups.count(groups.axes()), nanos, &|numbers| {
        // SAFETY: these are the same elements, in another order.
        let mut y = StageMut::new(goal.isa, unsafe { y.with_layout(results) });
        let first = groups.at(groups.axes(), &Brick::FIRST_ELEMENT, numbers.start);
        let mut positions = starts
            .offsets()
            .skip(first.position(&starts.to_contiguous()));
        groups.each(numbers, &mut |group, _| {
            let shifts = &mut [0; GROUP][..group.len()];
            for (shift, position) in shifts.iter_mut().zip(&mut positions) {
                *shift = position.wrapping_sub(starts.offset()) as isize;
            }
            // SAFETY: no other task has this group, and the shifts lead to its results' terms.
            unsafe {
                y.write(group, false, |y| match goal.reduction.adds() {
                    true => with_number!(terms.dtype(), T => rows.sums::<T>(shifts, y)),
                    false => with_number!(terms.dtype(), T => rows.extremes::<T>(shifts, y)),
                })
            }
        })
    })
}

/// The methods' callers promise that each shift leads from `terms` to those of another result.
struct Rows<'a> {
    goal: Goal,
    terms: Input<'a>,
    count: usize,
    first: Line<'a>,
}

// SAFETY: the line is part of `terms`, which may be shared.
unsafe impl Sync for Rows<'_> {}

impl Rows<'_> {
    /// Shows `visit` each block of one result's terms, and its place in its row.
    #[inline(always)]
    unsafe fn each_block<T: Number>(
        &self,
        shift: isize,
        mut visit: impl FnMut(&[T], usize),
    ) -> Result<()> {
        let offset = self.terms.layout().offset();
        for row in 0..self.count {
            let start = if row == 0 {
                offset
            } else {
                walk::start(self.terms.layout(), 1, row)
            };
            let down = start.wrapping_sub(offset) as isize;
            // SAFETY: this is a row of that result's terms.
            let row = unsafe { self.first.shifted(shift + down) };
            for block in pieces(row.len(), BLOCK) {
                visit(
                    &T::read(row.part(block.clone()), self.goal.isa)?,
                    block.start,
                );
            }
        }
        Ok(())
    }

    unsafe fn sums<T: Number>(&self, shifts: &[isize], y: LineMut<'_>) -> Result<()> {
        let zero = T::Total::zeroed();
        let totals = &mut [zero; GROUP][..shifts.len()];
        vectorize!(self.goal.isa, V => {
            for (total, &shift) in totals.iter_mut().zip(shifts) {
                let (mut run, mut blocks) = (zero, 0);
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    self.each_block(shift, #[inline(always)] |values, _| {
                        run = run.plus(sum_of(values, T::total));
                        blocks += 1;
                        if blocks % RUN == 0 {
                            *total = total.plus(std::mem::replace(&mut run, zero));
                        }
                    })?;
                }
                *total = total.plus(run);
            }
            Result::Ok(())
        })?;
        self.goal.store_sums(totals, y)
    }

    unsafe fn extremes<T: Number>(&self, shifts: &[isize], y: LineMut<'_>) -> Result<()> {
        let (least, wants_index) = (self.goal.wants_least(), self.goal.reduction.gives_index());
        let (mut largest, mut indices) = ([T::LOWEST; GROUP], [0; GROUP]);
        vectorize!(self.goal.isa, V => {
            for ((best, index), &shift) in largest.iter_mut().zip(&mut indices).zip(shifts) {
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    self.each_block(shift, #[inline(always)] |values: &[T], start| {
                        let found = T::largest_of(values, #[inline(always)] |x| x.mirrored(least));
                        if beats(found, *best) {
                            *best = found;
                            if wants_index {
                                *index = (start + place_of(found.mirrored(least), values)) as i64;
                            }
                        }
                    })?;
                }
            }
            Result::Ok(())
        })?;
        let count = shifts.len();
        self.goal
            .store_extremes(&mut largest[..count], &indices[..count], y)
    }
}

/// The first place of `wanted`, which is one of the values.
#[inline(always)]
fn place_of<T: Number>(wanted: T, values: &[T]) -> usize {
    if is_nan(wanted) {
        return values.iter().position(|&x| is_nan(x)).unwrap_or(0);
    }
    let start = before_match::<T, 64>(wanted, values);
    let start = start + before_match::<T, 8>(wanted, &values[start..]);
    start
        + values[start..]
            .iter()
            .position(|&x| x == wanted)
            .unwrap_or(0)
}

/// How many values there are in the whole steps before the first that has `wanted`.
#[inline(always)]
fn before_match<T: Number, const STEP: usize>(wanted: T, values: &[T]) -> usize {
    let mut start = 0;
    for step in values.as_chunks::<STEP>().0 {
        // With no early exit, this is vectorised.
        let mut matches = false;
        for &x in step {
            matches |= x == wanted;
        }
        if matches {
            break;
        }
        start += STEP;
    }
    start
}
