//! What the ops on images and signals share.

use compute_core::op::Sweep;
use compute_core::{Layout, Result};

use crate::line::{Float, Line, Values};
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::Input;
use crate::walk;

/// All the values of `x` in row-major order: where they lie if that is possible, or else a copy.
pub(super) fn dense<'a, T: Float>(isa: Isa, x: Input<'a>) -> Result<Values<'a, T>> {
    let layout = x.layout();
    if layout.is_empty() {
        return Ok(Values::Direct(&[]));
    }
    if layout.is_contiguous() {
        // SAFETY: these are the elements of `x`.
        return unsafe { Line::new(x.address(layout.offset()), x.dtype(), layout.len(), 1) }
            .read(isa);
    }
    let mut merged = [*layout];
    Layout::coalesce(&mut merged);
    let (mut values, width) = (
        Scratch::new(layout.len())?,
        walk::axis_from_end(&merged[0], 0).0,
    );
    // SAFETY: these are the same elements.
    let rows = unsafe { x.with_layout(&merged[0]) }.rows(0..layout.len() / width);
    for (to, row) in values.chunks_mut(width).zip(rows) {
        to.copy_from_slice(&row.read(isa)?);
    }
    Ok(Values::Copied(values))
}

/// Calls `visit` with each of a row's `results` that has this tap, and the element of `row` under it.
#[inline(always)]
pub(super) fn each_under_tap<R, T: Copy>(
    across: &Sweep,
    tap: usize,
    row: &[T],
    results: &mut [R],
    visit: impl Fn(&mut R, T),
) {
    let reach = across.reach(tap);
    if reach.is_empty() {
        return;
    }
    let (row, results) = (
        &row[across.position(reach.start, tap) as usize..],
        &mut results[reach],
    );
    match across.stride {
        1 => results
            .iter_mut()
            .zip(row)
            .for_each(|(result, &x)| visit(result, x)),
        // A constant stride is vectorised.
        2 => {
            let (last, results) = results.split_last_mut().expect("the reach is not empty");
            results
                .iter_mut()
                .zip(row.as_chunks::<2>().0)
                .for_each(|(result, x)| visit(result, x[0]));
            visit(last, row[2 * results.len()]);
        }
        stride => {
            let row = row.iter().step_by(stride as usize);
            results
                .iter_mut()
                .zip(row)
                .for_each(|(result, &x)| visit(result, x));
        }
    }
}
