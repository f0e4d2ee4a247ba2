//! Products with few rows or few columns, whose speed is that of reading the other operand.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, GpuInfo, Result};

use super::argument::Argument;
use super::product::{FEW_ROWS, Operand, Product};
use super::{finish, vendor};
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

/// The kernel's limits of the same names.
const MOST_THREADS: usize = 512;
const MOST_SHARES: usize = 128;
/// Those of a thread that has one row.
const STEPS_IN_FLIGHT: usize = 4;

/// The most terms in one thread's sum. With 4,096, equal terms drifted by 0.015%.
const MOST_TERMS: usize = 1024;

/// On an H100, prefetching saved 0.3 us with 3 MB of `b`, nothing with 5 MB, and cost time beyond.
const MOST_PREFETCHED_PER_UNIT: usize = 32 << 10;

/// On an H100 we read unaligned bf16 rows at 1.3 TB/s and cuBLAS at 2.2, which outweighs our quicker
/// start from about 4 MB.
const MOST_UNALIGNED_PER_UNIT: usize = 32 << 10;

static FAMILY: Family<Kernel> = family!("matmul_skinny");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Skinny {
    strips: u64,
    across_log2: u16,
    along_log2: u16,
    packed: u16,
    prefetches: u16,
}

parameters! {
    struct Kernel { dtype: DType, output_dtype: DType, rows: usize, along_k: bool }
}

impl Kernel {
    fn row_counts(dtype: DType) -> &'static [usize] {
        if dtype == DType::F64 {
            &[1]
        } else {
            &[1, 4, FEW_ROWS]
        }
    }

    fn of(product: &Product) -> Option<Self> {
        let rows = *Self::row_counts(product.dtype)
            .iter()
            .find(|&&rows| rows >= product.m)?;
        Some(Self {
            dtype: product.dtype,
            output_dtype: product.output,
            rows,
            along_k: product.b.transposed().is_row_major(),
        })
    }

    fn module(self) -> Module {
        FAMILY.module(self)
    }

    fn vector(self) -> usize {
        16 / self.dtype.size()
    }

    /// The columns that a thread sums.
    fn columns(self) -> usize {
        match (self.along_k, self.rows) {
            (false, _) => self.vector(),
            (true, 1) => 2,
            (true, _) => 4,
        }
    }

    /// How far along k one of a thread's steps goes.
    fn depth(self) -> usize {
        if self.along_k { self.vector() } else { 4 }
    }

    fn can_pack(self, product: &Product) -> bool {
        let b = if self.along_k {
            product.b.transposed()
        } else {
            product.b
        };
        product.has_aligned_rows(Operand::A, product.a, self.depth())
            && product.has_aligned_rows(Operand::B, b, self.vector())
            && product.k.is_multiple_of(self.depth())
            && (self.along_k || product.n.is_multiple_of(self.vector()))
    }

    /// A block's threads along n and along k. The rules follow a sweep on an H100 over GPT-2's
    /// shapes and 4096 x 4096.
    fn block(self, product: &Product, gpu: &GpuInfo, packed: bool) -> (usize, usize) {
        let (units, wave) = (gpu.compute_units as usize, gpu.wave_size as usize);
        let groups = product.n.div_ceil(self.columns());
        let steps = product.k.div_ceil(self.depth());
        let per_thread = if self.rows == 1 { STEPS_IN_FLIGHT } else { 2 };
        let mut along = steps.div_ceil(per_thread).next_power_of_two();
        if self.along_k {
            along = along.clamp(4, 128);
            // Threads with too little to do cost time once they no longer all run at once.
            let waits = |along: usize| product.batch() * groups * along > units * MOST_THREADS;
            while along > 8 && waits(along) && !steps.is_multiple_of(per_thread * along) {
                along /= 2;
            }
            return (128 / along, along);
        }
        let mut across = if packed { 8 } else { 32 };
        // Narrower strips reach more compute units, but read memory in shorter runs.
        let least = if product.k > 1024 { 2 } else { 4 };
        while across > least && 10 * product.batch() * groups.div_ceil(across) < 7 * units {
            across /= 2;
        }
        let most = if self.rows == 1 {
            MOST_THREADS / 2
        } else {
            MOST_THREADS
        };
        let threads = (across * along).clamp(wave, most.min(MOST_SHARES / across * wave));
        (across, threads / across)
    }
}

pub(super) fn modules() -> Vec<Module> {
    let mut modules = Vec::new();
    for &dtype in DType::FLOATS {
        for &rows in Kernel::row_counts(dtype) {
            modules.extend([false, true].map(|along_k| {
                Kernel {
                    dtype,
                    output_dtype: dtype,
                    rows,
                    along_k,
                }
                .module()
            }));
        }
    }
    modules
}

/// Plans the product if it is skinny, and says whether it was.
pub(super) fn plan(planner: &mut Planner<'_>, given: &Product) -> Result<bool> {
    let product = &given.with_short_side_down();
    let Some(kernel) = Kernel::of(product) else {
        return Ok(false);
    };
    let packed = kernel.can_pack(product);
    if (!packed && kernel.rows > 1) || !product.has_near_operands() {
        return Ok(false);
    }
    let units = planner.gpu().compute_units as usize;
    let bytes_of_b = (product.batch() * product.n).saturating_mul(product.k * product.dtype.size());
    let is_slow = !packed && !kernel.along_k && bytes_of_b > MOST_UNALIGNED_PER_UNIT * units;
    if is_slow && vendor::plan(planner, given)? {
        return Ok(true);
    }
    let (across, along) = kernel.block(product, planner.gpu(), packed);
    let strips = product.n.div_ceil(across * kernel.columns());
    let blocks = strips * product.batch();
    let round = along * kernel.depth();
    // A second launch pays only for a long k, or where narrow loads need many threads.
    let (wanted, rounds) = if packed { (units, 16) } else { (8 * units, 8) };
    let parts = (wanted / blocks).min(product.k / (rounds * round));
    let parts = parts.max(product.k.div_ceil(along * MOST_TERMS));
    let argument = Argument::in_parts(planner, product, parts, round)?;
    let skinny = Skinny {
        strips: strips as u64,
        across_log2: across.ilog2() as u16,
        along_log2: along.ilog2() as u16,
        packed: packed.into(),
        prefetches: (bytes_of_b <= MOST_PREFETCHED_PER_UNIT * units).into(),
    };
    let threads = (across * along) as u32;
    argument.launch(
        planner,
        (kernel.module(), "matmul_skinny"),
        blocks * argument.parts as usize,
        (threads, 0),
        skinny,
    );
    finish::from_sums(planner, product, &argument);
    Ok(true)
}
