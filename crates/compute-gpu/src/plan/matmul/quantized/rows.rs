//! The plan of quantized_rows.hip, which says what its groups and teams are.

use bytemuck::{Pod, Zeroable};
use compute_core::op::BlockFormat;
use compute_core::{DType, Result};

use super::weights::{DEPTH, PIECE, Stretches, Weights, stages};
use crate::abilities::{Abilities, TileUnit};
use crate::plan::matmul::argument::Argument;
use crate::plan::matmul::finish;
use crate::plan::matmul::product::Product;
use crate::plan::module::{Family, parameters};
use crate::plan::{Module, Planner};

/// The rows of `a` that a thread's registers hold.
pub(super) const MOST_ROWS: usize = 2;
/// On an H100, two were up to a fifth slower, and eight faster only for the largest matrices.
const LINES: usize = 4;
const MOST_THREADS: usize = 512;
/// Short rows are taken by enough groups to make a block of about this many threads. On an
/// H100, 256 were 3% slower.
const USUAL_THREADS: usize = 128;
/// As many as an H100 has registers for. With fewer registers each, the kernel was 10% slower.
const THREADS_PER_UNIT: usize = 512;

parameters! {
    struct Parameters {
        dtype: DType,
        output_dtype: DType,
        format: BlockFormat,
        unit: TileUnit,
        rows: usize,
        lines: usize,
        stages: usize,
    }
}

static FAMILY: Family<Parameters> = family!(
    "quantized_rows",
    "tile",
    "transfer",
    "panel",
    "blocks",
    "block_feed"
);

/// What follows the product in the kernel's argument.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sharing {
    stretches: Stretches,
    group_threads: u32,
    groups: u32,
    team_lanes: u32,
    down: u32,
    across: u64,
}

fn module(dtypes: [DType; 2], format: BlockFormat, rows: usize, card: &Abilities) -> Module {
    FAMILY.module(Parameters {
        dtype: dtypes[0],
        output_dtype: dtypes[1],
        format,
        // It multiplies no tiles, but the unit also says how the card makes transfers.
        unit: card.bf16_tiles,
        rows,
        lines: LINES,
        stages: stages(card.bf16_tiles),
    })
}

pub(super) fn modules(card: &Abilities) -> Vec<Module> {
    use DType::{BF16, F16, F32};
    vec![
        module([BF16; 2], BlockFormat::Q4K, 1, card),
        module([F16, F32], BlockFormat::Q6K, 1, card),
        module([F32; 2], BlockFormat::Q8_0, 2, card),
        module([F32; 2], BlockFormat::Q4_1, 1, card),
    ]
}

pub(super) fn plan(planner: &mut Planner<'_>, product: &Product, weights: &Weights) -> Result<()> {
    let card = *planner.abilities();
    let (wave, stages) = (card.wave_size as usize, stages(card.bf16_tiles));
    let rows = product.m.min(MOST_ROWS);
    let passes = weights.bytes(LINES * PIECE) / 16 + 1;
    let sum_bytes = 2 * LINES * rows * size_of::<f32>();
    let fitting = (card.shared_memory as usize - 16 * stages) / (16 * stages * passes + sum_bytes);
    let most_threads = fitting.min(MOST_THREADS) / wave * wave;
    // The eight threads that are left over make the transfers of a misaligned stretch's ends.
    let parts = product.k.div_ceil((most_threads - DEPTH / PIECE) * PIECE);
    let argument = Argument::in_parts(planner, product, parts, DEPTH)?;
    let depth = product
        .k
        .div_ceil(parts)
        .next_multiple_of(DEPTH)
        .min(product.k);

    let (group_threads, vectors) = (depth / PIECE, weights.vectors(depth));
    let threads_for_group = group_threads.max((vectors * LINES).div_ceil(passes));
    let groups = (USUAL_THREADS.min(most_threads) / threads_for_group).max(1);
    let threads = (groups * threads_for_group).next_multiple_of(wave);
    let lines = groups * LINES;
    let stretches = weights.stretches(lines, vectors, vectors);
    let shared_memory = stages * stretches.stage_bytes as usize + threads * sum_bytes;

    let per_unit = (THREADS_PER_UNIT / threads).min(card.shared_memory as usize / shared_memory);
    let resident = per_unit * planner.gpu().compute_units as usize;
    let down = product.m.div_ceil(rows);
    let copies = down * argument.parts as usize;
    let across = (resident / copies).clamp(1, product.n.div_ceil(lines));
    let sharing = Sharing {
        stretches,
        group_threads: group_threads as u32,
        groups: groups as u32,
        team_lanes: 1 << (threads / (lines * rows)).clamp(1, wave).ilog2(),
        down: down as u32,
        across: across as u64,
    };
    let module = module([product.dtype, product.output], weights.format, rows, &card);
    let block = (threads as u32, shared_memory);
    argument.launch(
        planner,
        (module, "quantized_rows"),
        copies * across,
        block,
        sharing,
    );
    finish::from_sums(planner, product, &argument);
    Ok(())
}
