//! What a card can do, as data. A vendor's crate fills it in, so that no plan looks at a name.

use compute_core::DType;

/// The instruction that multiplies tiles of one dtype. `tile.hip` has the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileUnit {
    /// Plain fused multiply-adds, which every card has.
    Fma = 0,
    /// A dot product of two pairs, on the vector units.
    Dot = 1,
    /// NVIDIA's `mma`, with `ldmatrix` and asynchronous copies to shared memory.
    Mma = 2,
    /// RDNA 3's WMMA.
    Wmma = 3,
    /// RDNA 4's WMMA, which holds its operands differently.
    WmmaRdna4 = 4,
    /// CDNA's MFMA.
    Mfma = 5,
    /// CDNA's MFMA for f32, on widened operands.
    MfmaF32 = 6,
}

impl TileUnit {
    /// Whether it is a matrix unit, on which a tile with unused rows costs next to nothing.
    pub fn is_matrix_unit(self) -> bool {
        !matches!(self, Self::Fma | Self::Dot)
    }
}

/// What an architecture's kernels may rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities {
    /// The lanes of a wave.
    pub wave_size: u32,
    /// What multiplies f16 tiles.
    pub f16_tiles: TileUnit,
    /// What multiplies bf16 tiles.
    pub bf16_tiles: TileUnit,
    /// The most shared memory that one block may ask for, in bytes.
    pub shared_memory: u32,
    /// The 32-bit registers of a compute unit, for all its threads together.
    pub unit_registers: u32,
    /// Those that its compiler needs for a thread that holds part of a row, if it is not to spill.
    pub thread_registers: u32,
    /// Whether the prelude's `prefetch` does anything.
    pub prefetches: bool,
    /// Whether a kernel can start before the one ahead of it has ended.
    pub starts_early: bool,
    /// The most rows or columns that the vendor's BLAS gets right in one call.
    pub longest_blas_side: usize,
}

impl Abilities {
    /// What multiplies tiles of `dtype`.
    pub fn tile_unit(&self, dtype: DType) -> TileUnit {
        match dtype {
            DType::F16 => self.f16_tiles,
            DType::BF16 => self.bf16_tiles,
            _ => TileUnit::Fma,
        }
    }

    /// What every card with waves of this size can do.
    pub const fn least(wave_size: u32) -> Self {
        Self {
            wave_size,
            f16_tiles: TileUnit::Fma,
            bf16_tiles: TileUnit::Fma,
            shared_memory: 48 << 10,
            unit_registers: 64 << 10,
            thread_registers: 128,
            prefetches: false,
            starts_early: false,
            longest_blas_side: 1 << 30,
        }
    }
}
