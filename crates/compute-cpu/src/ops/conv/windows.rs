//! The windows of a *patch*: neighbouring pixels that are whole rows, or part of one.
//!
//! One channel at a time is *spread*, so that what one tap takes for all those pixels is a slice,
//! with zeros for the padding. Each tap across has a copy of its own. Taps down share theirs where
//! they take the same rows.

use std::ops::Range;

use compute_core::Result;
use compute_core::op::Sweep;

use crate::ops::planes::UnderTap;
use crate::scratch::Scratch;

/// Past the pixels, a tap's slice has this many elements of no meaning, for whole vectors.
pub(super) const SLACK: usize = 64;

/// Cuts the pixels into patches of about one size.
pub(super) struct Patches {
    size: [usize; 2],
    plane: [usize; 2],
}

impl Patches {
    /// About `count` of them.
    pub fn new(down: &Sweep, across: &Sweep, count: usize) -> Self {
        let plane = [down.outputs, across.outputs];
        let size = match count > down.outputs {
            true => [
                1,
                across
                    .outputs
                    .div_ceil(count.div_ceil(down.outputs))
                    .next_multiple_of(16)
                    .min(across.outputs),
            ],
            false => [down.outputs.div_ceil(count), across.outputs],
        };
        Self { size, plane }
    }

    pub fn len(&self) -> usize {
        self.plane[0].div_ceil(self.size[0]) * self.plane[1].div_ceil(self.size[1])
    }

    pub fn most_pixels(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The rows and columns of one.
    fn get(&self, index: usize) -> [Range<usize>; 2] {
        let across = self.plane[1].div_ceil(self.size[1]);
        let along = |axis: usize, index: usize| {
            index * self.size[axis]..self.plane[axis].min((index + 1) * self.size[axis])
        };
        [along(0, index / across), along(1, index % across)]
    }
}

pub(super) struct Windows {
    pub pixels: Range<usize>,
    /// Where each tap's slice starts.
    starts: Vec<usize>,
    /// Whether the plane is its own spread.
    is_identity: bool,
    width: usize,
    under_taps: Vec<Option<UnderTap>>,
    /// For each row of a copy, where it starts in the plane.
    sources: Vec<Option<usize>>,
    spread: Scratch<f32>,
}

impl Windows {
    pub fn new(down: &Sweep, across: &Sweep, patches: &Patches, patch: usize) -> Result<Self> {
        let [rows, columns] = patches.get(patch);
        let (width, first) = (columns.len(), rows.start * across.outputs + columns.start);
        let mut source_rows: Vec<i64> = Vec::new();
        let mut tops = vec![0; down.taps];
        // From the highest tap down in each phase, so that one goes on where another has been.
        let mut taps: Vec<usize> = (0..down.taps).collect();
        taps.sort_by_key(|&tap| {
            (
                down.position(0, tap).rem_euclid(down.stride),
                down.position(0, tap),
            )
        });
        for tap in taps {
            let wanted = rows.clone().map(|row| down.position(row, tap));
            let recent = source_rows.len().saturating_sub(rows.len());
            let shared = source_rows[recent..]
                .iter()
                .position(|&row| row == down.position(rows.start, tap));
            tops[tap] = shared.map_or(source_rows.len(), |place| recent + place);
            source_rows.extend(wanted.skip(source_rows.len() - tops[tap]));
        }
        let copy = source_rows.len() * width;
        let part = Sweep {
            origin: across.position(columns.start, 0),
            outputs: width,
            ..*across
        };
        let inside = |row: i64| usize::try_from(row).ok().filter(|&row| row < down.len);
        let mut spread = Scratch::new(across.taps * copy + SLACK)?;
        spread.fill(0.0);
        Ok(Self {
            pixels: first..first + rows.len() * width,
            starts: tops
                .iter()
                .flat_map(|top| (0..across.taps).map(move |tap| tap * copy + top * width))
                .collect(),
            is_identity: down.is_identity() && across.is_identity(),
            width,
            under_taps: (0..across.taps)
                .map(|tap| UnderTap::new(&part, tap))
                .collect(),
            sources: source_rows
                .into_iter()
                .map(|row| Some(inside(row)? * across.len))
                .collect(),
            spread,
        })
    }

    /// Gives the spread, and where each tap starts in it. `x` starts with the channel's plane.
    #[inline(always)]
    pub fn spread<'a>(&'a mut self, x: &'a [f32]) -> (&'a [f32], &'a [usize]) {
        if self.is_identity && self.pixels.end + SLACK <= x.len() {
            return (&x[self.pixels.start..], &self.starts);
        }
        let copies = self
            .spread
            .chunks_exact_mut(self.sources.len() * self.width);
        for (copy, tap) in copies.zip(&self.under_taps) {
            let Some(tap) = tap else { continue };
            for (row, source) in copy.chunks_exact_mut(self.width).zip(&self.sources) {
                if let &Some(source) = source {
                    tap.each(&x[source..], row, |to, x| *to = x);
                }
            }
        }
        (&self.spread, &self.starts)
    }
}
