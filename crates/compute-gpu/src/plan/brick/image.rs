//! Where a brick of an input lies in shared memory.

use compute_core::MAX_RANK;

use super::layouts::{Image, Runs};
use super::{Brick, Operand};

/// The vectors of this many bytes are shuffled among themselves.
const SHUFFLED: usize = 128;

#[derive(Clone, Copy)]
pub(in crate::plan) struct Pitches {
    pub(in crate::plan) along: [usize; MAX_RANK],
    /// Those of the list of runs and of the image, which follows it.
    pub(in crate::plan) bytes: usize,
    list_bytes: usize,
    pub(in crate::plan) run_axes: usize,
    vectors: usize,
}

/// The corners that a block keeps at the start of its shared memory.
const CORNERS_BYTES: usize = 8 * 48;

/// Where lists and images can start, if the kernel has tables of so many bytes.
pub(in crate::plan) fn after_tables(bytes: usize) -> usize {
    (CORNERS_BYTES + bytes).next_multiple_of(SHUFFLED)
}

/// For the `Offset` of each run.
pub(super) fn list_bytes(runs: usize, images: usize) -> usize {
    (runs * (12 + 4 * images).next_multiple_of(16)).next_multiple_of(SHUFFLED)
}

impl Brick {
    pub(in crate::plan) fn pitches(&self, input: &Operand) -> Pitches {
        let (run_axes, mut along) = (self.run_axes(input), [0; MAX_RANK]);
        let (within, outside) = input.order.split_at(run_axes);
        within
            .iter()
            .for_each(|&axis| along[axis] = input.strides[axis] as usize);
        let vectors =
            (self.lead(input, run_axes, 16) + input.size * self.volume(within)).div_ceil(16);
        let mut taken = 16 * vectors;
        for &axis in outside.iter().filter(|&&axis| self.extent[axis] > 1) {
            along[axis] = taken + (input.strides[axis] - taken as i64).rem_euclid(16) as usize;
            taken = along[axis] * self.extent[axis];
        }
        // A run that is further into its vector than the first one may end a vector later.
        let is_staggered = outside.iter().any(|&axis| along[axis] % 16 != 0);
        let list_bytes = list_bytes(self.volume(outside), 1);
        let bytes =
            list_bytes + (taken + 16 * usize::from(is_staggered)).next_multiple_of(SHUFFLED);
        Pitches {
            along,
            bytes,
            list_bytes,
            run_axes,
            vectors,
        }
    }

    /// Those that cover `covered` of the operand's axes, and are listed at `list`.
    pub(super) fn runs(
        &self,
        operand: &Operand,
        covered: usize,
        vectors: usize,
        list: usize,
        images: &[Pitches],
    ) -> Runs {
        let (within, outside) = operand.order.split_at(covered);
        let overlap = within.split_last().map_or(0, |(&slowest, period)| {
            self.overlap[slowest] * self.volume(period) * operand.size
        });
        Runs {
            address: operand.address,
            vectors: vectors as u32,
            inverse: (1u32 << 28).div_ceil(vectors as u32),
            bytes: self.length(within, operand.size),
            list: list as u32,
            items: (self.volume(outside) * vectors) as u32,
            overlap: overlap as u32,
            sides: self.sides(outside, &operand.strides, images),
        }
    }

    /// The image at `start`, in which a wave's lanes will read places that are `lane_distance` apart.
    pub(in crate::plan) fn image(
        &self,
        input: &Operand,
        pitches: &Pitches,
        start: usize,
        lane_distance: usize,
    ) -> Image {
        Image {
            runs: self.runs(input, pitches.run_axes, pitches.vectors, start, &[*pitches]),
            start: (start + pitches.list_bytes) as u32,
            shuffle: lane_distance.max(SHUFFLED).ilog2() - 4,
        }
    }
}
