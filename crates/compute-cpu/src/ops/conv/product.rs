//! The weights times the windows, in matmul's words: A is the filters, and each column of B is the
//! window of one pixel. A task takes some filters and some pixels of one group of one image.

use compute_core::Result;

use super::Job;
use super::windows::Windows;
use crate::ops::matmul::{STRIP_ROWS, multiply_strip, panel_width};
use crate::parallel;
use crate::scratch::Scratch;
use crate::walk::pieces;

/// A block of B takes 256 KiB at most, as matmul's does.
const MOST_DEPTH: usize = 256;
const MOST_PIXELS: usize = 256;
/// Their sums wait in scratch memory from one block to the next.
const MOST_FILTERS: usize = 512;
const NANOS_PER_TERM: f32 = 0.02;

/// The least multiple of `unit` that covers `len` in `count` steps.
fn step(len: usize, count: usize, unit: usize) -> usize {
    len.div_ceil(count).next_multiple_of(unit)
}

pub(super) fn run(job: &Job<'_, f32>) -> Result<()> {
    let (isa, width, depth) = (job.isa, panel_width(job.isa), job.depth());
    let matrices = job.images * job.groups;
    let threads = parallel::threads_for(
        (matrices * job.filters * job.pixels()) as f32 * depth as f32 * NANOS_PER_TERM,
    );
    // Each thread should have as many tasks as the others. Cutting the pixels repeats no packing,
    // but is worth it only while they make several panels.
    let shared = |count: usize, others: usize| match (count * others).is_multiple_of(threads)
        || count * others >= 8 * threads
    {
        true => count,
        false => count.next_multiple_of(threads),
    };
    let mut across = job.pixels().div_ceil(MOST_PIXELS);
    if job.pixels() >= 8 * width * threads {
        across = shared(across, matrices);
    }
    let pixel_step = step(job.pixels(), across, width);
    let across = job.pixels().div_ceil(pixel_step);
    let filter_step = step(
        job.filters,
        shared(job.filters.div_ceil(MOST_FILTERS), matrices * across),
        2,
    );
    let (down, depth_step) = (
        job.filters.div_ceil(filter_step),
        step(depth, depth.div_ceil(MOST_DEPTH), 1),
    );

    parallel::each_index(matrices * across * down, threads, &|task| {
        let (matrix, top, left) = (
            task / down / across,
            task % down * filter_step,
            task / down % across * pixel_step,
        );
        let (image, group) = (matrix / job.groups, matrix % job.groups);
        let (filters, pixels) = (
            filter_step.min(job.filters - top),
            left..job.pixels().min(left + pixel_step),
        );
        let mut windows = Windows::new(job, job.planes(image, group), pixels.clone(), depth_step)?;
        let is_one_block = depth == depth_step;
        let mut sums = Scratch::new(if is_one_block { STRIP_ROWS } else { filters } * pixel_step)?;
        let strip_rows = filters.div_ceil(filters.div_ceil(STRIP_ROWS));
        for terms in pieces(depth, depth_step) {
            let panels = windows.pack(terms.clone());
            for strip in pieces(filters, strip_rows) {
                let a = &job.filters_from(group, top + strip.start)[terms.start..];
                let sums = &mut sums[if is_one_block {
                    0
                } else {
                    strip.start * pixel_step
                }..];
                let shape = [strip.len(), terms.len(), pixels.len()];
                multiply_strip(
                    isa,
                    shape,
                    (a, depth),
                    panels,
                    (sums, pixel_step),
                    terms.start > 0,
                );
                if terms.end == depth {
                    for (filter, sums) in strip.zip(sums.chunks_mut(pixel_step)) {
                        // SAFETY: no other task has these pixels of these filters.
                        unsafe {
                            job.finish(
                                [image, group, top + filter],
                                pixels.clone(),
                                &mut sums[..pixels.len()],
                            )?
                        };
                    }
                }
            }
        }
        Ok(())
    })
}
