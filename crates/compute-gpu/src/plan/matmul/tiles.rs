//! Our own f16 and bf16 GEMM, on the tile layer, for any strides and batch.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, GpuInfo, Result};

use super::argument::Argument;
use super::finish;
use super::product::{Matrix, Operand, Product};
use super::shapes::{self, Shape};
use crate::abilities::{Abilities, TileUnit};
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

/// Up to this many rows the kernel takes as long as reading `b` does. On an H100 it was then level
/// with cuBLASLt on large matrices, and up to 1.6 times as fast on small ones.
const STREAMING_ROWS: usize = 32;

/// The multiply-adds up to which the kernel beat cuBLASLt followed by our epilogue, on an H100.
const MOST_WORK_PER_UNIT: usize = 1 << 21;

/// On an H100, prefetching saved up to 0.4 us with 5 MB of `b`, and nothing with much more.
const MOST_PREFETCHED_PER_UNIT: usize = 64 << 10;

parameters! {
    /// The macros of tile_block.hip.
    pub(super) struct Parameters {
        dtype: DType,
        output_dtype: DType,
        unit: TileUnit,
        rows: usize,
        columns: usize,
        depth: usize,
        wave_rows: usize,
        wave_columns: usize,
        slices: usize,
        stages: usize,
        a_along_k: bool,
        b_along_k: bool,
        aligned: bool,
    }
}

static FAMILY: Family<Parameters> =
    family!("matmul_tiles", "tile", "transfer", "panel", "tile_block");

/// What follows the product in the kernel's argument.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    down: u64,
    across: u64,
    prefetched: u64,
}

/// How the operands lie in memory.
#[derive(Clone, Copy)]
pub(super) struct Access {
    a_along_k: bool,
    b_along_k: bool,
    /// Whether both can be read in whole, aligned vectors.
    aligned: bool,
}

impl Access {
    pub(super) const ALONG_K: Self = Self {
        a_along_k: true,
        b_along_k: true,
        aligned: true,
    };

    fn of(product: &Product) -> Self {
        // `matrix` has k along its rows, of which there are `lines`.
        let of_operand = |operand, matrix: Matrix, lines: usize| {
            let along_k = matrix.is_row_major();
            let (rows, length) = if along_k {
                (matrix, product.k)
            } else {
                (matrix.transposed(), lines)
            };
            let aligned = length.is_multiple_of(8) && product.has_aligned_rows(operand, rows, 8);
            (along_k, aligned)
        };
        let (a_along_k, a_aligned) = of_operand(Operand::A, product.a, product.m);
        let (b_along_k, b_aligned) = of_operand(Operand::B, product.b.transposed(), product.n);
        Self {
            a_along_k,
            b_along_k,
            aligned: a_aligned && b_aligned,
        }
    }

    /// The shapes that can read them.
    pub(super) fn shapes(
        self,
        unit: TileUnit,
        abilities: &Abilities,
    ) -> impl Iterator<Item = Shape> {
        let most = abilities.shared_memory as usize;
        shapes::of_card(unit, abilities.wave_size, self.aligned)
            .filter(move |shape| shape.shared_memory() <= most)
            .filter(move |shape| self.a_along_k || shape.rows.is_power_of_two())
    }

    fn module(self, dtypes: [DType; 2], unit: TileUnit, shape: &Shape) -> Module {
        FAMILY.module(self.parameters(dtypes, unit, shape))
    }

    pub(super) fn parameters(
        self,
        [dtype, output_dtype]: [DType; 2],
        unit: TileUnit,
        shape: &Shape,
    ) -> Parameters {
        Parameters {
            dtype,
            output_dtype,
            unit,
            rows: shape.rows,
            columns: shape.columns,
            depth: shape.depth,
            wave_rows: shape.wave_rows,
            wave_columns: shape.wave_columns,
            slices: shape.slices,
            stages: shape.stages,
            a_along_k: self.a_along_k,
            b_along_k: self.b_along_k,
            aligned: self.aligned,
        }
    }
}

/// Each of the card's shapes in both dtypes, and between them every layout and both outputs.
pub(super) fn modules(abilities: &Abilities) -> Vec<Module> {
    let mut modules = Vec::new();
    for (dtype, b_along_k) in [(DType::BF16, true), (DType::F16, false)] {
        let unit = abilities.tile_unit(dtype);
        for (aligned, a_along_k, count) in [(true, true, 99), (false, true, 99), (true, false, 1)] {
            let access = Access {
                a_along_k,
                b_along_k,
                aligned,
            };
            let output = if a_along_k { dtype } else { DType::F32 };
            let shapes = access.shapes(unit, abilities).take(count);
            modules.extend(shapes.map(|shape| access.module([dtype, output], unit, &shape)));
        }
    }
    modules
}

/// Whether the product is one for matrix units, and is not left to the skinny kernel.
fn suits(product: &Product, abilities: &Abilities) -> bool {
    product.dtype.is_half()
        && product.m.min(product.n) > 1
        && abilities.tile_unit(product.dtype).is_matrix_unit()
        && Access::of(product).aligned
}

/// Whether the kernel beats a single call of BLAS.
pub(super) fn streams(product: &Product, abilities: &Abilities) -> bool {
    product.m.min(product.n) <= STREAMING_ROWS && suits(product, abilities)
}

/// Whether the kernel beats BLAS where that needs several launches.
pub(super) fn is_small(product: &Product, gpu: &GpuInfo, abilities: &Abilities) -> bool {
    let work = (product.axes[0].size as usize * product.m * product.n).saturating_mul(product.k);
    work <= MOST_WORK_PER_UNIT * gpu.compute_units as usize && suits(product, abilities)
}

pub(super) fn plan(planner: &mut Planner<'_>, given: &Product) -> Result<()> {
    let product = &given.with_short_side_down();
    let abilities = *planner.abilities();
    let units = planner.gpu().compute_units.max(1) as usize;
    let (access, unit) = (Access::of(product), abilities.tile_unit(product.dtype));
    let (shape, parts) = shapes::fastest(access.shapes(unit, &abilities), product, units)
        .ok_or_else(|| planner.unsupported("a matmul in so little shared memory"))?;

    let argument = Argument::in_parts(planner, product, parts, shape.depth)?;
    let blocks = shape.blocks(product) * argument.parts as usize;
    let bytes_of_b = (product.batch() * product.n).saturating_mul(2 * product.k);
    let prefetches = access.aligned && bytes_of_b <= MOST_PREFETCHED_PER_UNIT * units;
    let tiles = Tiles {
        down: product.m.div_ceil(shape.rows) as u64,
        across: product.n.div_ceil(shape.columns) as u64,
        prefetched: if prefetches {
            shape.stages as u64 - 1
        } else {
            0
        },
    };
    let mut shared_memory = shape.shared_memory();
    if product.m > STREAMING_ROWS {
        shared_memory = shared_memory.max(planner.memory_that_spreads(blocks));
    }
    let module = access.module([product.dtype, product.output], unit, &shape);
    let block = (shape.waves() as u32 * abilities.wave_size, shared_memory);
    argument.launch(planner, (module, "matmul_tiles"), blocks, block, tiles);
    finish::from_sums(planner, product, &argument);
    Ok(())
}
