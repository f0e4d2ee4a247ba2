//! What tests plan against, with no driver.

use compute_core::{GpuInfo, Op, Result};

use super::{Plan, Region, Resources};
use crate::abilities::{Abilities, TileUnit};
use crate::blas::Gemm;
use crate::driver::DevicePtr;

pub(super) const MEMORY: Region = Region {
    address: 256,
    readable: usize::MAX,
};

/// A card whose BLAS takes every call.
pub(super) struct Card(GpuInfo, Abilities);

impl Card {
    pub(super) fn new(unit: TileUnit) -> Self {
        let mut gpu = GpuInfo::default();
        (gpu.wave_size, gpu.compute_units, gpu.max_grid) = (32, 100, [u32::MAX; 3]);
        gpu.max_threads_per_block = 1024;
        let abilities = Abilities {
            f16_tiles: unit,
            bf16_tiles: unit,
            shared_memory: 99 << 10,
            ..Abilities::least(32)
        };
        Self(gpu, abilities)
    }

    pub(super) fn plan(mut self, op: &Op, inputs: &[Region], outputs: &[Region]) -> Result<Plan> {
        let mut plan = Plan::default();
        super::plan(op, inputs, outputs, &mut self, &mut plan)?;
        Ok(plan)
    }
}

impl Resources for Card {
    fn gpu(&self) -> &GpuInfo {
        &self.0
    }

    fn abilities(&self) -> &Abilities {
        &self.1
    }

    fn scratch(&mut self, _size: usize) -> Result<Region> {
        Ok(MEMORY)
    }

    fn index_report(&mut self) -> Result<DevicePtr> {
        Ok(0)
    }

    fn has_blas(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn blas_accepts(&mut self, _gemm: &Gemm) -> Result<bool> {
        Ok(true)
    }
}
