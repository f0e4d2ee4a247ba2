//! Makes many results side by side, in sheets, which suits terms that are strided or few.

use std::hint::select_unpredictable;

use compute_core::{Layout, Result};

use super::goal::{Goal, NANOS, beats};
use crate::brick::{Sheet, Sheets, Stage, StageMut, working_size};
use crate::fold::larger;
use crate::line::{Line, LineMut, fill};
use crate::number::{Number, with_number, with_wide_number};
use crate::ops::columns::{Sums, raise};
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize_loop};
use crate::view::{Input, Output};

/// `x` has the axes of `y`, and then those of the terms.
pub(super) fn reduce(goal: Goal, x: Input<'_>, y: Output<'_>) -> Result<()> {
    let term_axes = x.layout().rank() - y.layout().rank();
    let strides = [y.layout().strides(), &vec![0; term_axes]].concat();
    let repeated = Layout::new(y.layout().offset(), x.layout().shape(), &strides)?;
    let mut layouts = [*x.layout(), repeated];
    let is_widened = goal.reduction.adds() || goal.reduction.gives_index();
    let size = if is_widened {
        size_of::<i64>()
    } else {
        working_size(x.dtype())
    };
    let sheets = Sheets::arrange(&mut layouts, term_axes, size, 1)?;
    let results = (0..term_axes).try_fold(layouts[1], |layout, axis| layout.narrow(axis, 0, 1))?;
    sheets.share(NANOS, &|some| {
        // SAFETY: these are the same elements, in another order.
        let (x, y) = unsafe { (x.with_layout(&layouts[0]), y.with_layout(&results)) };
        let lanes = sheets.most_lanes_and_elements().0;
        let (dtype, mut x, mut y) = (
            x.dtype(),
            Stage::new(goal.isa, x),
            StageMut::new(goal.isa, y),
        );
        let each = |find: &mut dyn FnMut(&Sheet<'_>, LineMut<'_>) -> Result<()>| {
            // SAFETY: no other task has this sheet.
            some.each(&mut |sheet| unsafe { y.write(sheet.first_terms, false, |y| find(sheet, y)) })
        };
        if goal.reduction.adds() {
            with_wide_number!(dtype, T => {
                let mut sums = Sums::new(lanes)?;
                each(&mut |sheet, y| {
                    sums.start(sheet);
                    sheet.each_brick(|brick, next| {
                        let next = x.expect(next).filter(|_| !dtype.is_half());
                        T::read(x.read(brick)?, goal.isa).map(|x| sums.add(goal.isa, &x, next))
                    })?;
                    goal.store_sums(sums.finish(sheet), y)
                })
            })
        } else {
            with_number!(dtype, T => {
                let (mut largest, mut indices) = (Scratch::<T>::new(lanes)?, Scratch::new(lanes)?);
                each(&mut |sheet, y| {
                    let (largest, indices) = (&mut largest[..sheet.lanes], &mut indices[..sheet.lanes]);
                    find_extremes(goal, sheet, &mut x, largest, indices)?;
                    goal.store_extremes(&mut largest[..sheet.columns], &indices[..sheet.columns], y)
                })
            })
        }
    })
}

fn each_line(
    sheet: &Sheet<'_>,
    x: &mut Stage<'_>,
    visit: &mut dyn FnMut(Line<'_>) -> Result<()>,
) -> Result<()> {
    sheet.each_brick(|brick, next| {
        x.expect(next);
        visit(x.read(brick)?)
    })
}

/// Leaves each column's in its first lane.
fn find_extremes<T: Number>(
    goal: Goal,
    sheet: &Sheet<'_>,
    x: &mut Stage<'_>,
    largest: &mut [T],
    indices: &mut [i64],
) -> Result<()> {
    let (isa, least) = (goal.isa, goal.wants_least());
    fill(largest, T::LOWEST);
    if goal.reduction.gives_index() {
        let (copies, mut done) = (sheet.lanes / sheet.columns, 0);
        indices.fill(0);
        each_line(sheet, x, &mut |x| {
            raise_with_indices(
                isa,
                &T::read(x, isa)?,
                least,
                (done, copies),
                largest,
                indices,
            );
            done += x.len() / sheet.columns;
            Ok(())
        })?;
        merge_with_indices(sheet.columns, largest, indices);
    } else {
        each_line(sheet, x, &mut |x| {
            T::read(x, isa).map(|x| raise(isa, &x, least, largest))
        })?;
        sheet.merge(largest, larger);
    }
    Ok(())
}

/// A lane notes the index that the first lane of its column had at the time.
#[inline(never)]
fn raise_with_indices<T: Number>(
    isa: Isa,
    values: &[T],
    least: bool,
    (first, step): (usize, usize),
    largest: &mut [T],
    indices: &mut [i64],
) {
    vectorize_loop!(
        isa,
        for (terms, index) in values
            .chunks(largest.len())
            .zip((first as i64..).step_by(step))
        {
            for ((best, at), &value) in largest.iter_mut().zip(&mut *indices).zip(terms) {
                let better = beats(value.mirrored(least), *best);
                *best = select_unpredictable(better, value.mirrored(least), *best);
                *at = select_unpredictable(better, index, *at);
            }
        }
    );
}

fn merge_with_indices<T: Number>(columns: usize, largest: &mut [T], indices: &mut [i64]) {
    for copy in 1..largest.len() / columns {
        for (column, lane) in (0..columns).zip(copy * columns..) {
            let (value, index) = (largest[lane], indices[lane] + copy as i64);
            let is_earlier_tie = !beats(largest[column], value) & (index < indices[column]);
            if beats(value, largest[column]) | is_earlier_tie {
                (largest[column], indices[column]) = (value, index);
            }
        }
    }
}
