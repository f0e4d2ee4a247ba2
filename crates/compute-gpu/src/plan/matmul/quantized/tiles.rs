//! The plan of quantized_tiles.hip.

use bytemuck::{Pod, Zeroable};
use compute_core::op::BlockFormat;
use compute_core::{DType, Result};

use super::weights::{DEPTH, PIECE, Stretches, Weights, stages};
use crate::abilities::{Abilities, TileUnit};
use crate::plan::matmul::argument::{Argument, LONGEST_SUM};
use crate::plan::matmul::finish;
use crate::plan::matmul::product::Product;
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

const COLUMNS: usize = 32;
/// The shared memory in which the kernel adds up a row of tiles from four slices.
const SUM_BYTES: usize = 4 * 16 * (COLUMNS + 8) * size_of::<f32>();
/// k is cut until each compute unit has about this many blocks, but into no shorter parts.
/// On an H100 that was within a tenth of the best cut, from 2048 x 512 to 14336 x 4096.
const BLOCKS_PER_UNIT: usize = 3;
const LEAST_PART_DEPTH: usize = 512;
/// The bytes of weights in one stage of a compute unit's blocks. On an H100, a third stage gained
/// up to a tenth below this, and lost 7% above.
const ENOUGH_IN_FLIGHT: usize = 32 << 10;

parameters! {
    struct Parameters {
        dtype: DType,
        output_dtype: DType,
        format: BlockFormat,
        unit: TileUnit,
        rows: usize,
        columns: usize,
        stages: usize,
    }
}

static FAMILY: Family<Parameters> = family!(
    "quantized_tiles",
    "tile",
    "transfer",
    "panel",
    "blocks",
    "block_feed"
);

/// What follows the product in the kernel's argument.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    stretches: Stretches,
    down: u64,
    across: u64,
}

pub(super) fn modules(card: &Abilities) -> Vec<Module> {
    use DType::{BF16, F16, F32};
    let samples = [
        ([BF16, F32], BlockFormat::Q4_0, 8),
        ([F16; 2], BlockFormat::Q5K, 16),
        ([BF16; 2], BlockFormat::Q3K, 32),
    ];
    let on_matrix_unit = |([dtype, output_dtype], format, rows): ([DType; 2], _, _)| {
        let unit = card.tile_unit(dtype);
        let parameters = Parameters {
            dtype,
            output_dtype,
            format,
            unit,
            rows,
            columns: COLUMNS,
            stages: stages(unit),
        };
        unit.is_matrix_unit().then(|| FAMILY.module(parameters))
    };
    samples.into_iter().filter_map(on_matrix_unit).collect()
}

pub(super) fn plan(planner: &mut Planner<'_>, product: &Product, weights: &Weights) -> Result<()> {
    let (card, units) = (*planner.abilities(), planner.gpu().compute_units as usize);
    let unit = card.tile_unit(product.dtype);
    let rows = product.m.next_power_of_two().clamp(8, 32);
    let (down, across) = (product.m.div_ceil(rows), product.n.div_ceil(COLUMNS));
    let parts = (BLOCKS_PER_UNIT * units / (down * across))
        .min(product.k / LEAST_PART_DEPTH)
        .max(product.k.div_ceil(LONGEST_SUM));
    let argument = Argument::in_parts(planner, product, parts, DEPTH)?;
    let blocks = down * across * argument.parts as usize;

    // With an odd pitch, the same vector of eight lines lies in different banks.
    let vectors = weights.vectors(DEPTH);
    let stretches = weights.stretches(COLUMNS, vectors, vectors | 1);
    let stage_bytes = 2 * rows * DEPTH + stretches.stage_bytes as usize;
    let fitting = card.shared_memory as usize / (3 * stage_bytes);
    let in_flight = fitting.min(blocks.div_ceil(units)) * stretches.stage_bytes as usize;
    let has_third = unit == TileUnit::Mma && (1..ENOUGH_IN_FLIGHT).contains(&in_flight);
    let stages = stages(unit) + usize::from(has_third);

    let module = FAMILY.module(Parameters {
        dtype: product.dtype,
        output_dtype: product.output,
        format: weights.format,
        unit,
        rows,
        columns: COLUMNS,
        stages,
    });
    // A lane expands one piece of a stage, or on NVIDIA's cards two.
    let threads = COLUMNS * DEPTH / PIECE / if unit == TileUnit::Mma { 2 } else { 1 };
    let least_memory = SUM_BYTES.max(planner.memory_that_spreads(blocks));
    let block = (threads as u32, least_memory.max(stages * stage_bytes));
    let tiles = Tiles {
        stretches,
        down: down as u64,
        across: across as u64,
    };
    argument.launch(planner, (module, "quantized_tiles"), blocks, block, tiles);
    finish::from_sums(planner, product, &argument);
    Ok(())
}
