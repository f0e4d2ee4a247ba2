//! Small f16 and bf16 products on NVIDIA's matrix units, in one launch whatever their epilogue and
//! batch axes. On other cards the skinny and tiled kernels, or BLAS, take them.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, GpuInfo, Result};

use super::argument::Argument;
use super::product::{FEW_ROWS, Operand, Product};
use super::{finish, vendor};
use crate::abilities::{Abilities, TileUnit};
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

const WAVE: usize = 32;
/// How far along k a wave goes in one step.
const STEP: usize = 32;
/// The waves that a compute unit holds at once.
const WAVES_PER_UNIT: usize = 16;

/// The multiply-adds up to which the kernel beats BLAS followed by the epilogue. On an H100 it took
/// 4.2 us at 128 x 384 x 1536, and twice that at 512 rows.
const MOST_WORK_PER_UNIT: usize = 1 << 20;

parameters! {
    struct Parameters { dtype: DType, rows: usize, along_k: bool }
}

static FAMILY: Family<Parameters> = family!("matmul_mma");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Mma {
    strips: u64,
    bands: u64,
    tiles: u64,
    slices_log2: u64,
}

fn module(dtype: DType, rows: usize, along_k: bool) -> Module {
    FAMILY.module(Parameters {
        dtype,
        rows,
        along_k,
    })
}

fn runs_on(abilities: &Abilities) -> bool {
    abilities.bf16_tiles == TileUnit::Mma
}

pub(super) fn modules(abilities: &Abilities) -> Vec<Module> {
    let mut modules = Vec::new();
    if runs_on(abilities) {
        for dtype in [DType::F16, DType::BF16] {
            for rows in [8, 32] {
                modules.extend([false, true].map(|along_k| module(dtype, rows, along_k)));
            }
        }
    }
    modules
}

/// Whether `b` is contiguous along k, if the kernel can read both operands.
fn reads_along_k(product: &Product) -> Option<bool> {
    let a = product.has_aligned_rows(Operand::A, product.a, 8) && product.k.is_multiple_of(8);
    let along_k = product.has_aligned_rows(Operand::B, product.b.transposed(), 8);
    let along_n = product.has_aligned_rows(Operand::B, product.b, 4) && product.n.is_multiple_of(4);
    (a && (along_k || along_n) && product.has_near_operands()).then_some(along_k)
}

/// Whether it has few rows, or each call of BLAS would be short.
fn is_small(product: &Product, gpu: &GpuInfo) -> bool {
    let work = (product.axes[0].size as usize * product.m * product.n).saturating_mul(product.k);
    product.m <= FEW_ROWS || work <= MOST_WORK_PER_UNIT * gpu.compute_units as usize
}

/// Plans the product if it is small and this kernel can take it, and says whether it did.
pub(super) fn plan(planner: &mut Planner<'_>, given: &Product) -> Result<bool> {
    let gpu = planner.gpu();
    if !given.dtype.is_half() || given.m == 1 || given.n == 1 || !runs_on(planner.abilities()) {
        return Ok(false);
    }
    let product = &given.with_short_side_down();
    let Some(along_k) = reads_along_k(product).filter(|_| is_small(product, gpu)) else {
        return Ok(false);
    };
    let units = gpu.compute_units as usize;
    // If one call of cuBLASLt does it all, we are faster only with few rows and `b` along k.
    let streams = along_k && product.m <= FEW_ROWS;
    if !streams
        && given.axes[1].size == 1
        && planner.resources.has_blas()?
        && vendor::queue(planner, given)?
    {
        return Ok(true);
    }
    let (rows, most_waves) = if product.m <= FEW_ROWS {
        (8, 16)
    } else {
        (32, 8)
    };
    let (columns, in_flight) = if streams { (16, 4) } else { (32, 2) };
    let (strips, bands) = (product.n.div_ceil(columns), product.m.div_ceil(rows));
    let tiles = strips * bands * product.batch();
    let busy = product.k.div_ceil(STEP * in_flight).next_power_of_two();
    let room = WAVES_PER_UNIT * units / tiles;
    let slices = 1 << room.clamp(1, most_waves.min(busy)).ilog2();
    let parts = (units / tiles).min(product.k / (8 * STEP * slices));
    let argument = Argument::in_parts(planner, product, parts, STEP * slices)?;
    let per_block = (4 / slices).max(1);
    let mma = Mma {
        strips: strips as u64,
        bands: bands as u64,
        tiles: tiles as u64 * argument.parts,
        slices_log2: slices.ilog2().into(),
    };
    let kernel = (module(product.dtype, rows, along_k), "matmul_mma");
    argument.launch(
        planner,
        kernel,
        (tiles * argument.parts as usize).div_ceil(per_block),
        (per_block * slices * WAVE) as u32,
        mma,
    );
    finish::from_sums(planner, product, &argument);
    Ok(true)
}
