//! The weights times the windows, in matmul's words: A is the filters, and each column of B is the
//! window of one pixel. A task takes some filters and one patch of one group of one image.

use std::ops::Range;

use compute_core::Result;

use super::Job;
use super::windows::{Patches, Windows};
use crate::ops::matmul::{STRIP_ROWS, multiply_strip, panel_width, panel_width_of};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Register, vectorize};
use crate::walk::pieces;

/// A block of B takes about 256 KiB, as matmul's does.
const MOST_DEPTH: usize = 256;
const MOST_PIXELS: usize = 256;
/// Their sums wait in scratch memory from one block to the next.
const MOST_FILTERS: usize = 512;
const NANOS_PER_TERM: f32 = 0.02;

pub(super) fn run(job: &Job<'_, f32>) -> Result<()> {
    let matrices = job.images * job.groups;
    let terms = (matrices * job.filters * job.pixels()) as f32 * job.depth() as f32;
    let threads = parallel::threads_for(terms * NANOS_PER_TERM);
    let patches = Patches::new(&job.down, &job.across, job.pixels().div_ceil(MOST_PIXELS));
    // Where tasks are few, each thread should have as many as the others.
    let (others, least) = (matrices * patches.len(), job.filters.div_ceil(MOST_FILTERS));
    let is_fair =
        |count: &usize| (count * others).is_multiple_of(threads) || count * others >= 4 * threads;
    let step = job
        .filters
        .div_ceil((least..).find(is_fair).unwrap_or(least));
    let bands = job.filters.div_ceil(step);
    parallel::each_index(others * bands, threads, &|task| {
        let (matrix, patch, top) = (
            task / bands / patches.len(),
            task / bands % patches.len(),
            task % bands * step,
        );
        let windows = Windows::new(&job.down, &job.across, &patches, patch)?;
        // SAFETY: no other task has these pixels of these filters.
        unsafe {
            multiply(
                job,
                [matrix / job.groups, matrix % job.groups],
                top..job.filters.min(top + step),
                windows,
            )
        }
    })
}

/// # Safety
/// No other thread has these results.
unsafe fn multiply(
    job: &Job<'_, f32>,
    [image, group]: [usize; 2],
    filters: Range<usize>,
    mut windows: Windows,
) -> Result<()> {
    let (isa, taps, pixels) = (
        job.isa,
        job.down.taps * job.across.taps,
        windows.pixels.clone(),
    );
    let (width, blocks) = (
        panel_width(isa),
        job.depth().div_ceil(MOST_DEPTH).min(job.channels),
    );
    let (columns, step) = (
        pixels.len().next_multiple_of(width),
        job.channels.div_ceil(blocks),
    );
    let mut panels = Scratch::new(step * taps * columns)?;
    let mut sums = Scratch::new(
        if blocks == 1 {
            STRIP_ROWS
        } else {
            filters.len()
        } * columns,
    )?;
    let strip_rows = filters.len().div_ceil(filters.len().div_ceil(STRIP_ROWS));
    for channels in pieces(job.channels, step) {
        let (depth, first_term) = (channels.len() * taps, channels.start * taps);
        let panels = &mut panels[..depth * columns];
        vectorize!(isa, V => for (index, channel) in channels.clone().enumerate() {
            let (spread, starts) = windows.spread(job.plane_from(image, group, channel));
            for (row, &start) in (index * taps..).zip(starts) {
                pack_row::<V>(&spread[start..], depth, &mut panels[row * width..]);
            }
        });
        for strip in pieces(filters.len(), strip_rows) {
            let (top, shape) = (
                filters.start + strip.start,
                [strip.len(), depth, pixels.len()],
            );
            let a = (&job.filters_from(group, top)[first_term..], job.depth());
            let sums = &mut sums[if blocks == 1 {
                0
            } else {
                strip.start * columns
            }..];
            multiply_strip(isa, shape, a, panels, (sums, columns), first_term > 0);
            if channels.end < job.channels {
                continue;
            }
            for (filter, sums) in (top..top + strip.len()).zip(sums.chunks_mut(columns)) {
                // SAFETY: the caller's promise is passed on.
                unsafe {
                    job.finish(
                        [image, group, filter],
                        pixels.clone(),
                        &mut sums[..pixels.len()],
                    )?
                };
            }
        }
    }
    Ok(())
}

/// `panels` start with the row, in the first panel.
#[inline(always)]
fn pack_row<V: Register>(row: &[f32], depth: usize, panels: &mut [f32]) {
    let width = panel_width_of::<V>();
    for (panel, part) in panels
        .chunks_mut(depth * width)
        .zip(row.chunks_exact(width))
    {
        panel[..width].copy_from_slice(part);
    }
}
