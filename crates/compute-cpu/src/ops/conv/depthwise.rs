//! Few filters in each group: the sums of a few vectors of pixels stay in registers.

use compute_core::Result;

use super::Job;
use super::windows::{Patches, SLACK, Windows};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Pair, Vector, vectorize};

/// The elements of a spread that stays in the L1 cache.
const MOST_SPREAD: usize = 4096;
/// A task has this many planes, which share the work of setting it up.
const PLANES: usize = 32;
const NANOS_PER_TERM: f32 = 0.08;

pub(super) fn run(job: &Job<'_, f32>) -> Result<()> {
    let Job { down, across, .. } = job;
    let (taps, planes) = (
        down.taps * across.taps,
        job.images * job.groups * job.filters,
    );
    let most_pixels = (MOST_SPREAD / across.taps).max(4 * SLACK);
    let patches = Patches::new(down, across, job.pixels().div_ceil(most_pixels));
    let nanos = (planes.min(PLANES) * patches.most_pixels() * job.depth()) as f32 * NANOS_PER_TERM;
    let run = |task: usize| {
        let mut windows = Windows::new(down, across, &patches, task % patches.len())?;
        let (pixels, first) = (windows.pixels.clone(), task / patches.len() * PLANES);
        let sums = &mut *Scratch::new(pixels.len().next_multiple_of(SLACK))?;
        for plane in first..planes.min(first + PLANES) {
            let place @ [image, group, filter] = job.place_of(plane);
            let weights = job.filters_from(group, filter)[..job.depth()].chunks(taps);
            sums.fill(0.0);
            vectorize!(job.isa, V => for (channel, weights) in weights.enumerate() {
                let (spread, starts) = windows.spread(job.plane_from(image, group, channel));
                add_taps::<Pair<Pair<V>>>(spread, starts, weights, sums);
            });
            // SAFETY: no other task has these pixels of this plane.
            unsafe { job.finish(place, pixels.clone(), &mut sums[..pixels.len()])? };
        }
        Ok(())
    };
    let count = planes.div_ceil(PLANES) * patches.len();
    parallel::each_range(count, nanos, &|mut tasks| tasks.try_for_each(run))
}

#[inline(always)]
fn add_taps<V: Vector>(spread: &[f32], starts: &[usize], weights: &[f32], sums: &mut [f32]) {
    for (index, sums) in sums.chunks_exact_mut(V::LANES).enumerate() {
        let (spread, mut own) = (&spread[index * V::LANES..], V::splat(0.0));
        for (&start, &weight) in starts.iter().zip(weights) {
            own = V::load(&spread[start..][..V::LANES]).quick_mul_add(V::splat(weight), own);
        }
        (V::load(sums) + own).store(sums);
    }
}
