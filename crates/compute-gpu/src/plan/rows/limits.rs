//! What a card allows the kernels that hold rows in registers.

use compute_core::GpuInfo;

use crate::abilities::Abilities;

/// No vendor allows a larger block.
const LARGEST_BLOCK: usize = 1024;
/// A compute unit runs this many waves side by side. On an H100, blocks of twice as many were no faster.
const SIMDS_PER_UNIT: usize = 4;

pub(super) struct Limits {
    pub(super) wave: usize,
    pub(super) units: usize,
    /// The threads for which a compute unit has registers.
    pub(super) resident_threads: usize,
    /// Those of the largest block. As a launch bound, it tells the compiler how many registers to use.
    pub(super) block_threads: usize,
    pub(super) prefetches: bool,
}

impl Limits {
    #[inline]
    pub(super) fn of(gpu: &GpuInfo, abilities: &Abilities) -> Self {
        let unit = Self::of_one_unit(abilities);
        Self {
            units: gpu.compute_units as usize,
            block_threads: unit.block_threads.min(gpu.max_threads_per_block as usize),
            ..unit
        }
    }

    #[inline]
    pub(super) fn of_one_unit(abilities: &Abilities) -> Self {
        let resident_threads = (abilities.unit_registers / abilities.thread_registers) as usize;
        Self {
            wave: abilities.wave_size as usize,
            units: 1,
            resident_threads,
            block_threads: resident_threads.min(LARGEST_BLOCK),
            prefetches: abilities.prefetches,
        }
    }

    /// The threads of a block whose rows are each within a wave.
    pub(super) fn small_block(&self) -> usize {
        SIMDS_PER_UNIT * self.wave
    }

    /// The threads that one row may take while its blocks wait for each other: a little over half
    /// of those that fit, so that the next row can load meanwhile.
    pub(super) fn waiting_threads(&self) -> usize {
        self.units * self.resident_threads * 9 / 16
    }
}
