//! Products with few rows or few columns, whose speed is that of reading the other operand.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, GpuInfo, Result};

use super::argument::Argument;
use super::finish;
use super::product::{FEW_ROWS, Operand, Product};
use crate::plan::module::{Family, dtype_code};
use crate::plan::{Module, Planner};

/// The kernel's limits of the same names.
const MOST_THREADS: usize = 512;
const MOST_SHARES: usize = 128;

static FAMILY: Family = Family {
    name: "matmul_skinny",
    sources: &[
        include_str!("../../../kernels/activation.hip"),
        include_str!("../../../kernels/matmul.hip"),
        include_str!("../../../kernels/matmul_skinny.hip"),
    ],
    parameters: &["DTYPE", "ROWS", "ALONG_K"],
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Skinny {
    strips: u64,
    bands: u64,
    across_log2: u16,
    along_log2: u16,
    packed: u32,
}

/// One specialisation of the kernel.
#[derive(Clone, Copy)]
struct Kernel {
    dtype: DType,
    rows: usize,
    along_k: bool,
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
            rows,
            along_k: product.b.transposed().is_row_major(),
        })
    }

    fn module(self) -> Module {
        FAMILY.module([
            dtype_code(self.dtype),
            self.rows as u32,
            self.along_k.into(),
        ])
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

    /// A block's threads along n and along k.
    fn block(self, product: &Product, gpu: &GpuInfo) -> (usize, usize) {
        let (units, wave) = (gpu.compute_units as usize, gpu.wave_size as usize);
        let groups = product.n.div_ceil(self.columns());
        let steps = product.k.div_ceil(self.depth());
        if self.along_k {
            let along = steps.div_ceil(4).next_power_of_two().clamp(4, 128);
            (128 / along, along)
        } else {
            let mut across = MOST_SHARES * 32 / MOST_THREADS;
            while across > 2 && product.batch() * groups.div_ceil(across) < units * 3 / 4 {
                across /= 2;
            }
            let threads =
                (steps.div_ceil(2).next_power_of_two() * across).clamp(wave, MOST_THREADS);
            (across, threads / across)
        }
    }
}

pub(super) fn modules() -> Vec<Module> {
    let mut modules = Vec::new();
    for &dtype in DType::FLOATS {
        for &rows in Kernel::row_counts(dtype) {
            modules.extend([false, true].map(|along_k| {
                Kernel {
                    dtype,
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
pub(super) fn plan(planner: &mut Planner<'_>, product: &Product) -> Result<bool> {
    let product = &product.with_short_side_down();
    let Some(kernel) = Kernel::of(product) else {
        return Ok(false);
    };
    let packed = kernel.can_pack(product);
    if (!packed && kernel.rows > 1) || !product.has_near_operands() {
        return Ok(false);
    }
    let (across, along) = kernel.block(product, planner.gpu());
    let strips = product.n.div_ceil(across * kernel.columns());
    let bands = product.m.div_ceil(kernel.rows);
    let blocks = strips * bands * product.batch();
    let round = along * kernel.depth();
    let parts = (planner.gpu().compute_units as usize / blocks).min(product.k / (16 * round));
    let argument = Argument::in_parts(planner, product, parts, round)?;
    let skinny = Skinny {
        strips: strips as u64,
        bands: bands as u64,
        across_log2: across.ilog2() as u16,
        along_log2: along.ilog2() as u16,
        packed: packed.into(),
    };
    let threads = (across * along) as u32;
    argument.launch(
        planner,
        (kernel.module(), "matmul_skinny"),
        blocks,
        threads,
        skinny,
    );
    finish::from_sums(planner, product, &argument);
    Ok(true)
}
