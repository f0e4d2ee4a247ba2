//! Packs the windows of some pixels into panels. Where one tap lies under the pixels of a panel is
//! the same in every channel, so it is worked out once.

use std::ops::Range;

use compute_core::Result;

use super::Job;
use crate::ops::matmul::panel_width;
use crate::scratch::Scratch;
use crate::simd::vectorize;

/// Pixels that are packed together. Every width of a panel is a multiple.
const LANES: usize = 8;

/// Where one tap lies in a plane, for `LANES` pixels.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Places {
    /// All ones where the tap is not in the padding.
    present: [u32; LANES],
    /// 1 or 2 if those that are present lie at `first` and this far apart, and else 0.
    step: usize,
    first: usize,
    each: [usize; LANES],
}

pub(super) struct Windows<'a> {
    job: &'a Job<'a, f32>,
    planes: &'a [f32],
    pixels: Range<usize>,
    /// For each tap from `first_tap` on, wrapping round, and for all the pixels of whole panels.
    places: Scratch<Places>,
    first_tap: Option<usize>,
    panels: Scratch<f32>,
}

impl<'a> Windows<'a> {
    pub fn new(
        job: &'a Job<'a, f32>,
        planes: &'a [f32],
        pixels: Range<usize>,
        most_terms: usize,
    ) -> Result<Self> {
        let columns = pixels.len().next_multiple_of(panel_width(job.isa));
        let taps = (job.down.taps * job.across.taps).min(most_terms);
        Ok(Self {
            job,
            planes,
            pixels,
            places: Scratch::new(taps * columns / LANES)?,
            first_tap: None,
            panels: Scratch::new(most_terms * columns)?,
        })
    }

    /// The panels of these terms.
    pub fn pack(&mut self, terms: Range<usize>) -> &[f32] {
        let Job {
            down, across, isa, ..
        } = *self.job;
        let (width, taps, plane) = (
            panel_width(isa),
            down.taps * across.taps,
            down.len * across.len,
        );
        let columns = self.pixels.len().next_multiple_of(width);
        let (parts, held) = (columns / LANES, self.places.len() / (columns / LANES));
        let first_tap = if held == taps { 0 } else { terms.start % taps };
        if self.first_tap.replace(first_tap) != Some(first_tap) {
            (0..held).for_each(|entry| {
                self.locate(
                    (first_tap + entry) % taps,
                    entry * parts..(entry + 1) * parts,
                )
            });
        }
        let (panels, _) = self.panels[..terms.len() * columns].as_chunks_mut::<LANES>();
        let (in_panel, places) = (width / LANES, &*self.places);
        vectorize!(isa, V => for (row, term) in terms.clone().enumerate() {
            let entry = if held == taps { term % taps } else { row };
            // A vector may reach into the next planes, and is masked.
            let x = &self.planes[term / taps * plane..];
            let mut at = row * in_panel;
            for places in places[entry * parts..][..parts].chunks_exact(in_panel) {
                for (to, places) in panels[at..][..in_panel].iter_mut().zip(places) {
                    *to = places.read(x);
                }
                at += terms.len() * in_panel;
            }
        });
        panels.as_flattened()
    }

    fn locate(&mut self, tap: usize, entries: Range<usize>) {
        let Job { down, across, .. } = self.job;
        let (high, along) = (tap / across.taps, tap % across.taps);
        let (mut row, mut column) = (
            self.pixels.start / across.outputs,
            self.pixels.start % across.outputs,
        );
        let mut pixels = self.pixels.clone();
        for places in &mut self.places[entries] {
            *places = Places::new(std::array::from_fn(|_| {
                pixels.next()?;
                let source = down.source(row, high).zip(across.source(column, along));
                (row, column) = if column + 1 == across.outputs {
                    (row + 1, 0)
                } else {
                    (row, column + 1)
                };
                source.map(|(row, column)| row * across.len + column)
            }));
        }
    }
}

impl Places {
    #[inline(always)]
    fn new(sources: [Option<usize>; LANES]) -> Self {
        let present = || (0..LANES).filter_map(|lane| Some((lane, sources[lane]?)));
        let spaced = |step: usize| {
            let first = present()
                .next()
                .map_or(Some(0), |(lane, at)| at.checked_sub(lane * step))?;
            present()
                .all(|(lane, at)| at == first + lane * step)
                .then_some((step, first))
        };
        let (step, first) = spaced(1).or_else(|| spaced(2)).unwrap_or((0, 0));
        Self {
            present: sources.map(|source| source.map_or(0, |_| u32::MAX)),
            step,
            first,
            each: sources.map(|source| source.unwrap_or(0)),
        }
    }

    #[inline(always)]
    fn read(&self, x: &[f32]) -> [f32; LANES] {
        let from = &x[self.first..];
        let values: [f32; LANES] = match (
            self.step,
            from.first_chunk::<LANES>(),
            from.first_chunk::<{ 2 * LANES }>(),
        ) {
            (1, Some(&values), _) => values,
            (2, _, Some(values)) => std::array::from_fn(|lane| values[2 * lane]),
            _ => std::array::from_fn(|lane| x[self.each[lane]]),
        };
        std::array::from_fn(|lane| f32::from_bits(values[lane].to_bits() & self.present[lane]))
    }
}
