//! What the ops on images and signals share.

use std::ops::Range;

use compute_core::op::Sweep;
use compute_core::{Layout, Result};

use crate::float::Float;
use crate::line::{Line, Values};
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

/// The results of a row that have one tap, and what lies under it.
pub(super) struct UnderTap {
    results: Range<usize>,
    first: usize,
    stride: usize,
}

impl UnderTap {
    pub fn new(across: &Sweep, tap: usize) -> Option<Self> {
        let results = across.reach(tap);
        let first = across
            .source(results.start, tap)
            .filter(|_| !results.is_empty())?;
        Some(Self {
            results,
            first,
            stride: across.stride as usize,
        })
    }

    /// Calls `visit` with each of those `results`, and its element of `row`.
    #[inline(always)]
    pub fn each<R, T: Copy>(&self, row: &[T], results: &mut [R], visit: impl Fn(&mut R, T)) {
        let (row, results) = (&row[self.first..], &mut results[self.results.clone()]);
        match self.stride {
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
                let row = row.iter().step_by(stride);
                results
                    .iter_mut()
                    .zip(row)
                    .for_each(|(result, &x)| visit(result, x));
            }
        }
    }
}
