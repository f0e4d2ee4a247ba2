//! The shapes of a block of attention.hip. Figures are from an H100.

use compute_core::DType;

use crate::abilities::{Abilities, TileUnit};
use crate::plan::module::parameters;

/// The head sizes that there are kernels for. Others are rounded up.
pub(super) const SIZES: [usize; 5] = [32, 64, 96, 128, 256];

/// Up to this many rows, a pair takes as long as reading its keys does, and waves share those out.
const FEW_ROWS: usize = 32;

/// Where transfers hold registers, so many bytes for each thread leave room for the sums.
const MOST_HELD_BYTES: usize = 256;

parameters! {
    /// The macros of attention.hip.
    pub(super) struct Shape {
        dtype: DType,
        unit: TileUnit,
        size: usize,
        value_size: usize,
        rows: usize,
        wave_rows: usize,
        keys: usize,
        slices: usize,
        stages: usize,
        min_blocks: usize,
        adjusts: bool,
    }
}

/// What decides the shape.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub(super) dtype: DType,
    /// The larger of the two head sizes.
    pub(super) size: usize,
    pub(super) pairs: usize,
    /// Those of one pair.
    pub(super) rows: usize,
    pub(super) adjusts: bool,
}

impl Shape {
    /// The first that fits the card.
    pub(super) fn choose(work: Work, abilities: &Abilities, units: usize) -> Option<Self> {
        let unit = abilities.tile_unit(work.dtype);
        let size = SIZES.into_iter().find(|&size| size >= work.size)?;
        let plain = Self {
            dtype: work.dtype,
            unit,
            size,
            value_size: size,
            rows: 16,
            wave_rows: 16,
            keys: 16,
            slices: 1,
            stages: 2,
            min_blocks: 1,
            adjusts: work.adjusts,
        };
        let most = abilities.shared_memory as usize;
        let tuned = plain.for_asynchronous_copies(work, units);
        if unit == TileUnit::Mma && tuned.shared_memory() <= most {
            return Some(tuned);
        }
        let threads = |shape: &Self| shape.waves() * abilities.wave_size as usize;
        plain.for_any_card(work).find(|shape| {
            let [k, v] = shape.panel_bytes();
            shape.shared_memory() <= most.min(64 << 10)
                && shape.row_bytes(shape.size) <= 16 * threads(shape)
                && v.is_multiple_of(16 * threads(shape))
                && (shape.stages == 1 || k + v <= MOST_HELD_BYTES * threads(shape))
        })
    }

    fn for_asynchronous_copies(self, work: Work, units: usize) -> Self {
        if work.rows <= FEW_ROWS {
            // Stages of 32 KiB read 2.9 TB/s; more than three gained nothing.
            let keys = if self.size <= 64 { 128 } else { 64 };
            return Self {
                keys,
                slices: 4,
                stages: 3,
                ..self
            };
        }
        let (tall, low) = match self.size {
            32 => ((32, 64, 3), (64, 6)),
            64 => ((32, 128, 2), (64, 4)),
            96 | 128 => ((32, 64, 2), (64, 2)),
            _ => ((16, 64, 1), (32, 2)),
        };
        // Tall blocks are up to 20% faster, but only once there are more than run together. They
        // have no registers to spare for a mask.
        let (wave_rows, keys, min_blocks) = tall;
        let blocks = work.pairs * work.rows.div_ceil(128);
        if work.rows > 64 && 2 * blocks >= 3 * min_blocks * units && !self.adjusts {
            return Self {
                rows: 128,
                wave_rows,
                keys,
                min_blocks,
                ..self
            };
        }
        let (keys, min_blocks) = low;
        let min_blocks = if self.adjusts { 2 } else { min_blocks };
        Self {
            rows: 64,
            keys,
            min_blocks,
            ..self
        }
    }

    /// Shapes with one tile of rows for each wave, the best first.
    fn for_any_card(self, work: Work) -> impl Iterator<Item = Self> {
        let general = Self {
            // Fragments are larger here, so the sums of a long head take two blocks.
            value_size: self.size.min(128),
            // It costs one multiplication for each score, and halves the number of modules.
            adjusts: true,
            ..self
        };
        let wave_keys = if self.unit.is_matrix_unit() {
            [32, 64, 16]
        } else {
            [16, 32, 64]
        };
        let with_stages = move |stages| {
            [4, 2, 1].into_iter().flat_map(move |waves| {
                wave_keys.map(|keys| match work.rows <= FEW_ROWS {
                    true => Self {
                        keys: keys.min(32) * waves,
                        slices: waves,
                        stages,
                        ..general
                    },
                    false => Self {
                        rows: 16 * waves,
                        keys,
                        stages,
                        ..general
                    },
                })
            })
        };
        with_stages(2).chain(with_stages(1))
    }

    pub(super) fn waves(&self) -> usize {
        self.rows / self.wave_rows * self.slices
    }

    fn row_bytes(&self, size: usize) -> usize {
        size.next_power_of_two() * self.dtype.size()
    }

    /// Those of k and of v.
    fn panel_bytes(&self) -> [usize; 2] {
        [self.size, self.value_size].map(|size| self.keys * self.row_bytes(size))
    }

    pub(super) fn shared_memory(&self) -> usize {
        let [k, v] = self.panel_bytes();
        let panels = self.rows * self.row_bytes(self.size) + self.stages * (k + v);
        let results = self.slices * self.rows * (self.value_size + 8) * size_of::<f32>();
        panels.max(results)
    }

    /// The blocks for each part of the keys.
    pub(super) fn blocks(&self, work: Work) -> usize {
        work.pairs * work.rows.div_ceil(self.rows) * (self.size / self.value_size)
    }

    /// Into how many parts to cut `keys`, so that every compute unit has a block.
    pub(super) fn parts(&self, work: Work, keys: usize, units: usize) -> usize {
        let blocks = self.blocks(work);
        if work.rows > FEW_ROWS {
            // Each part writes all its rows in f32.
            return (units / blocks).min(keys / 1024).max(1);
        }
        // Adding up the parts takes as long as going through 256 keys.
        let most = if keys <= 256 { 1 } else { keys / self.keys };
        let fills_the_card = 8 * (units / blocks * blocks) >= 7 * units;
        let wanted = if fills_the_card { units } else { 2 * units };
        (wanted / blocks).clamp(1, most.max(1))
    }
}
