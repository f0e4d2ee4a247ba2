//! Each weight times a row of `x`, added to a row of sums. It takes f64, and the longest windows.

use compute_core::Result;

use super::Job;
use crate::fold::RUN;
use crate::ops::planes::UnderTap;
use crate::ops::unary::Apply;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::vectorize;

/// Pixels whose sums stay in the L1 cache.
const BAND: usize = 2048;

pub(super) fn run<T: Apply>(job: &Job<'_, T>) -> Result<()> {
    let Job { down, across, .. } = job;
    let band_rows = (BAND / across.outputs).clamp(1, down.outputs);
    let (bands, band) = (down.outputs.div_ceil(band_rows), band_rows * across.outputs);
    let nanos = job.depth().max(1) as f32 * (band_rows as f32 * 4.0 + band as f32 * 0.1);
    parallel::each_range(
        job.images * job.groups * job.filters * bands,
        nanos,
        &|tasks| {
            let mut sums = Scratch::<T>::new(band)?;
            // The sums of the runs before this one.
            let mut totals = Scratch::<f64>::new(if job.depth() > RUN { band } else { 0 })?;
            for task in tasks {
                let (plane, top) = (task / bands, task % bands * band_rows);
                let [image, group, filter] = job.place_of(plane);
                let rows = top..down.outputs.min(top + band_rows);
                let sums = &mut sums[..rows.len() * across.outputs];
                sums.fill(T::zeroed());
                totals.fill(0.0);
                let (x, weights) = (
                    job.plane_from(image, group, 0),
                    &job.filters_from(group, filter)[..job.depth()],
                );
                vectorize!(job.isa, V => for (term, &weight) in weights.iter().enumerate() {
                    if term % RUN == 0 {
                        for (total, sum) in totals.iter_mut().zip(&mut *sums) {
                            *total += std::mem::replace(sum, T::zeroed()).into();
                        }
                    }
                    let (line, tap) = (term / across.taps, term % across.taps);
                    let (channel, high) = (line / down.taps, line % down.taps);
                    let Some(tap) = UnderTap::new(across, tap) else { continue };
                    for (row, sums) in rows.clone().zip(sums.chunks_mut(across.outputs)) {
                        if let Some(source) = down.source(row, high) {
                            let x = &x[(channel * down.len + source) * across.len..][..across.len];
                            tap.each(x, sums, |sum, x| *sum = *sum + weight * x);
                        }
                    }
                });
                for (sum, total) in sums.iter_mut().zip(&*totals) {
                    *sum = T::from_f64(total + (*sum).into());
                }
                let pixels = rows.start * across.outputs..rows.end * across.outputs;
                // SAFETY: no other task has this band.
                unsafe { job.finish([image, group, filter], pixels, sums)? };
            }
            Ok(())
        },
    )
}
