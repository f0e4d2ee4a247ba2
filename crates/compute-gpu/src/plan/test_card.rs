//! What tests plan against, with no driver.

use compute_core::{GpuInfo, Op, Result};

use super::{Plan, Region, Resources};
use crate::blas::Gemm;
use crate::driver::DevicePtr;

pub(super) const MEMORY: Region = Region {
    address: 256,
    readable: usize::MAX,
};

/// A card whose BLAS takes every call.
pub(super) struct Card(GpuInfo);

impl Card {
    pub(super) fn new(architecture: &str) -> Self {
        let mut gpu = GpuInfo::default();
        (gpu.wave_size, gpu.compute_units, gpu.max_grid) = (32, 100, [u32::MAX; 3]);
        (gpu.architecture, gpu.max_threads_per_block) = (architecture.into(), 1024);
        Self(gpu)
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

    fn scratch(&mut self, _size: usize) -> Result<Region> {
        Ok(MEMORY)
    }

    fn index_flag(&mut self) -> DevicePtr {
        0
    }

    fn has_blas(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn blas_accepts(&mut self, _gemm: &Gemm) -> Result<bool> {
        Ok(true)
    }
}
