//! The [`Backend`] itself.

use compute_core::{Backend, Call, DeviceInfo, DeviceKind, MemoryStats, Op, Result};

use crate::error::DEVICE_ID;
use crate::memory::Memory;
use crate::pool::{Contents, POOLS, Pool};
use crate::simd::{Isa, SimdLevel};
use crate::{ops, parallel, scratch};

pub(crate) struct Cpu {
    info: DeviceInfo,
    isa: Isa,
    pool: &'static Pool,
}

impl Cpu {
    pub fn new(isa: Isa) -> Self {
        let name = format!("{} ({})", processor_name(), isa.level());
        Self {
            info: DeviceInfo::new(DEVICE_ID, name, DeviceKind::Cpu),
            isa,
            pool: &POOLS[isa.level() as usize],
        }
    }
}

impl Backend for Cpu {
    type Storage = Memory;

    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn alloc(&self, size: usize) -> Result<Memory> {
        Ok(Memory::owned(self.pool.take(size, Contents::Zeros)?, size))
    }

    fn alloc_for_overwrite(&self, size: usize) -> Result<Memory> {
        Ok(Memory::owned(self.pool.take(size, Contents::Any)?, size))
    }

    fn write(&self, storage: &mut Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        storage
            .bytes_mut(offset, bytes.len())?
            .copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, storage: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(storage.bytes(offset, bytes.len()));
        Ok(())
    }

    fn supports(&self, op: &Op) -> bool {
        ops::supports(op)
    }

    fn run(&self, mut call: Call<'_, Memory>) -> Result<()> {
        let _seat = self.pool.wait_for_seat();
        scratch::counted_in(self.pool, || ops::run(self.isa, &mut call))
    }

    fn memory_stats(&self) -> Result<Option<MemoryStats>> {
        Ok(Some(self.pool.stats()))
    }

    fn trim(&self) -> Result<()> {
        self.pool.trim();
        Ok(())
    }

    fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        self.pool.set_cap(cap)
    }

    fn diagnostics(&self) -> Vec<(String, String)> {
        vec![
            ("simd".into(), self.isa.level().to_string()),
            (
                "simd available".into(),
                SimdLevel::list(&SimdLevel::available()),
            ),
            ("threads".into(), parallel::threads().to_string()),
        ]
    }
}

#[cfg(target_arch = "x86_64")]
fn processor_name() -> String {
    use std::arch::x86_64::__cpuid;
    const BRAND_STRING_LEAVES: [u32; 3] = [0x8000_0002, 0x8000_0003, 0x8000_0004];
    let words = BRAND_STRING_LEAVES
        .map(__cpuid)
        .map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
    let brand = String::from_utf8_lossy(bytemuck::bytes_of(&words));
    brand.trim_matches(['\0', ' ']).into()
}

#[cfg(not(target_arch = "x86_64"))]
fn processor_name() -> String {
    format!("{} CPU", std::env::consts::ARCH)
}
