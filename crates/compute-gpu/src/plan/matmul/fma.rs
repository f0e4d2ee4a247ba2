//! Our own f32 and f64 GEMM, on the vector units, for any strides and batch.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, GpuInfo, Result};

use super::argument::{Argument, LONGEST_SUM};
use super::finish;
use super::product::{Matrix, Operand, Product};
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

pub(super) const THREADS: u32 = 256;

/// The depth of the deepest panel, that of the smallest tile.
pub(super) const PANEL_DEPTH: usize = 64;

/// Cutting k costs a second launch: on an H100, that broke even at k = 384.
const LEAST_PART_DEPTH: usize = 256;

parameters! {
    pub(super) struct Parameters { dtype: DType, tile: usize }
}

static FAMILY: Family<Parameters> = family!("matmul_fma", "fma_block");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Access {
    along_k: u32,
    packed: u32,
}

impl Access {
    /// `matrix` is `operand` with k along its rows.
    fn of(product: &Product, operand: Operand, matrix: Matrix) -> Self {
        let along_k = matrix.is_row_major();
        let lines = if along_k { matrix } else { matrix.transposed() };
        Self {
            along_k: along_k.into(),
            packed: product.has_aligned_rows(operand, lines, 4).into(),
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Fma {
    a: Access,
    b: Access,
    repair: u64,
}

/// The sides of a dtype's tiles, each with the time that a multiply-add takes in it: on an H100,
/// f32 4096^3 took 3.6, 4.6 and 5.8 ms. In f64 only one fits in shared memory.
fn tiles(dtype: DType) -> &'static [(usize, usize)] {
    if dtype == DType::F64 {
        &[(64, 1)]
    } else {
        &[(128, 10), (64, 13), (32, 16)]
    }
}

fn module(dtype: DType, side: usize) -> Module {
    FAMILY.module(Parameters { dtype, tile: side })
}

pub(super) fn modules() -> Vec<Module> {
    let of_dtype = |&dtype: &DType| {
        tiles(dtype)
            .iter()
            .map(move |&(side, _)| module(dtype, side))
    };
    [DType::F32, DType::F64].iter().flat_map(of_dtype).collect()
}

fn count_tiles(product: &Product, side: usize) -> usize {
    product.batch() * product.m.div_ceil(side) * product.n.div_ceil(side)
}

/// The tile with which the busiest compute unit finishes first.
fn choose_side(product: &Product, units: usize) -> usize {
    let time = |&(side, cost): &(usize, usize)| {
        let depth = product
            .k
            .next_multiple_of(if side == 32 { PANEL_DEPTH } else { 16 });
        count_tiles(product, side).div_ceil(units) as u128
            * (side * side * cost) as u128
            * depth as u128
    };
    tiles(product.dtype)
        .iter()
        .copied()
        .min_by_key(time)
        .map_or(64, |(side, _)| side)
}

/// Whether one launch of ours beats BLAS followed by the epilogue. On an H100 it did in f32 up to
/// 128 x 384 x 1536, and no longer at 128 x 1536 x 384 or 512 x 384 x 1536.
pub(super) fn is_fastest(product: &Product, gpu: &GpuInfo) -> bool {
    product.dtype == DType::F32
        && !product.allow_tf32
        && product.has_bias_or_activation()
        && product.k <= 512
        && product.batch() * product.m * product.n * product.k
            <= 600_000 * gpu.compute_units as usize
}

/// The side of the tiles, and the parts of k.
pub(super) fn choose(product: &Product, units: usize) -> (usize, usize) {
    let side = choose_side(product, units);
    let parts = (2 * units / count_tiles(product, side)).min(product.k / LEAST_PART_DEPTH);
    (side, parts.max(product.k.div_ceil(LONGEST_SUM)))
}

pub(super) fn plan(planner: &mut Planner<'_>, product: &Product) -> Result<()> {
    let (side, parts) = choose(product, planner.gpu().compute_units.max(1) as usize);
    let argument = Argument::in_parts(planner, product, parts, PANEL_DEPTH)?;
    launch(planner, product, argument, side, false);
    finish::from_sums(planner, product, &argument);
    Ok(())
}

/// Computes again each tile of an f32 `y` that holds an infinity or a NaN.
pub(super) fn repair(planner: &mut Planner<'_>, product: &Product) -> Result<()> {
    let side = choose_side(product, planner.gpu().compute_units.max(1) as usize);
    launch(planner, product, Argument::whole(product)?, side, true);
    Ok(())
}

fn launch(
    planner: &mut Planner<'_>,
    product: &Product,
    argument: Argument,
    side: usize,
    repair: bool,
) {
    let fma = Fma {
        a: Access::of(product, Operand::A, product.a),
        b: Access::of(product, Operand::B, product.b.transposed()),
        repair: repair.into(),
    };
    let kernel = (module(product.dtype, side), "matmul_fma");
    argument.launch(
        planner,
        kernel,
        count_tiles(product, side) * argument.parts as usize,
        (THREADS, 0),
        fma,
    );
}
