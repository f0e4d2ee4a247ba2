//! Quantised weights as block_feed.hip reads them. That file says what a stage and a stretch are.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{BlockFormat, QuantizedMatmul};
use compute_core::{DType, Result};

use crate::abilities::TileUnit;
use crate::plan::Planner;
use crate::plan::dequantize::{Rows, alignment};

/// The weights that a thread decodes at once.
pub(super) const PIECE: usize = 32;
/// k is cut at multiples of this. In any format it is whole blocks.
pub(super) const DEPTH: usize = 256;

/// A stage has up to 2048 lines, and the kernel counts their bytes in 31 bits.
const LONGEST_STRIDE: u64 = 1 << 19;

/// On an H100 these saved up to 3 us for one row. The tile kernel lost time, so ignores this.
const PREFETCHED_STAGES: u32 = 2;

pub(super) struct Weights {
    pub(super) format: BlockFormat,
    pub(super) rows: Rows,
    end: u64,
}

/// The kernels' struct of this name.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stretches {
    end: u64,
    vectors: u32,
    pitch: u32,
    pub(super) stage_bytes: u32,
    prefetched: u32,
}

/// The fewest stages in shared memory. Other cards than NVIDIA's hold the next one in registers.
pub(super) fn stages(unit: TileUnit) -> usize {
    if unit == TileUnit::Mma { 2 } else { 1 }
}

impl Weights {
    pub(super) fn of(planner: &mut Planner<'_>, op: &QuantizedMatmul) -> Result<Self> {
        let (format, w) = (op.format(), planner.input(op.w()));
        let rows = if w.is_padded() {
            Rows::of_input(planner, w, DType::U8, alignment(format))?
        } else {
            Rows::of_copy(planner, w, DType::U8)?
        };
        let end = rows.address + (op.n() as u64 - 1) * rows.stride + w.layout.shape()[1] as u64;
        Ok(Self { format, rows, end })
    }

    pub(super) fn can_be_fed(&self) -> bool {
        self.rows.stride <= LONGEST_STRIDE
    }

    /// The bytes of so many weights.
    pub(super) fn bytes(&self, count: usize) -> usize {
        count * self.format.block_bytes() / self.format.block_len()
    }

    /// The aligned vectors that cover any stretch of `depth`, if it is a whole row or else starts at
    /// a multiple of [`DEPTH`].
    pub(super) fn vectors(&self, depth: usize) -> usize {
        let starts = self.rows.address | self.rows.stride | self.bytes(DEPTH) as u64;
        let skipped = 16 - (1 << starts.trailing_zeros().min(4));
        (self.bytes(depth) + skipped).div_ceil(16)
    }

    pub(super) fn stretches(&self, lines: usize, vectors: usize, pitch: usize) -> Stretches {
        Stretches {
            end: self.end,
            vectors: vectors as u32,
            pitch: pitch as u32,
            stage_bytes: (16 * (lines * pitch + 1)) as u32,
            prefetched: PREFETCHED_STAGES,
        }
    }
}
