//! Fused attention. attention_common.hip says what a row, a pair and a share are.

mod argument;
mod shapes;

use std::f32::consts::LOG2_E;

use super::divisor::Divisor;
use argument::{Argument, Heads};
use bytemuck::Zeroable;
use compute_core::op::Attention;
use compute_core::{DType, Layout, Result, Scalar};
use shapes::{SIZES, Shape, Work};

use super::indices::{self, Indices};
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner, copy};
use crate::abilities::Abilities;

/// The kernels count keys, and the rows of all pairs, in 32 bits.
const MOST_TOKENS: usize = 1 << 29;

/// The keys and values of a section, for each compute unit. On an H100, half or twice that changed
/// little.
const SECTION_BYTES_PER_UNIT: usize = 256 << 10;

/// The bytes of a `Share`.
const SHARE_SIZE: usize = 32;

const COMMON: &str = kernel_files!("divisor", "attention_common");

static FAMILY: Family<Shape> = Family::new(
    "attention",
    &[
        indices::SOURCE,
        kernel_files!("tile", "transfer", "panel"),
        COMMON,
        include_str!("../../../kernels/attention.hip"),
    ],
);

parameters! {
    struct Merge { dtype: DType }
}

static MERGE: Family<Merge> = Family::new(
    "attention_merge",
    &[
        indices::SOURCE,
        COMMON,
        include_str!("../../../kernels/attention_merge.hip"),
    ],
);

pub(super) fn supports(op: &Attention) -> bool {
    let reads_in_order = |mask: &Layout| op.keys() == 1 || matches!(mask.strides()[3], 0 | 1);
    matches!(op.q().dtype(), DType::F16 | DType::BF16 | DType::F32)
        && op.keys().max(op.batch() * op.heads() * op.queries()) <= MOST_TOKENS
        && op.mask().is_none_or(|mask| reads_in_order(mask.layout()))
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Attention) -> Result<()> {
    let units = planner.gpu().compute_units.max(1) as usize;
    let work = Work {
        dtype: op.q().dtype(),
        size: op.head_size().max(op.value_size()),
        pairs: op.batch() * op.kv_heads(),
        rows: op.group() * op.queries(),
        // Only an ordinary, positive scale can be left to the exponent.
        adjusts: op.mask().is_some()
            || op.softcap().is_some()
            || !(1e-9..1e9).contains(&op.scale()),
    };
    let shape = Shape::choose(work, planner.abilities(), units)
        .ok_or_else(|| planner.unsupported("attention in so little shared memory"))?;
    let window = op.window().unwrap_or(MOST_TOKENS).min(MOST_TOKENS);
    let parts = shape.parts(work, op.keys().min(window + op.queries()), units);
    let fours = op.value_size().div_ceil(4);

    let bytes_of_pair = op.keys() * (op.head_size() + op.value_size()) * work.dtype.size();
    let section = (SECTION_BYTES_PER_UNIT * units / bytes_of_pair).clamp(1, work.pairs);
    let last_section = (work.pairs - 1) / section;
    let per_vector = 16 / work.dtype.size();
    let y = planner.output(op.y());
    let scale = op.scale() as f32;
    let argument = Argument {
        q: in_vectors(planner, planner.input(op.q()))?,
        k: in_vectors(planner, planner.input(op.k()))?,
        v: in_vectors(planner, planner.input(op.v()))?,
        y: Heads::of(&y),
        mask: op
            .mask()
            .map_or(Heads::zeroed(), |mask| Heads::of(&planner.input(mask))),
        lengths: match op.lengths() {
            Some(lengths) => {
                Indices::new(planner, planner.input(lengths), op.keys())?.sparing(op.keys() as i64)
            }
            None => Indices::zeroed(),
        },
        shares: match parts {
            1 => 0,
            _ => planner.scratch(
                DType::U8,
                &[work.pairs, work.rows, parts, fours, SHARE_SIZE],
            )?,
        },
        kv_heads: Divisor::new(op.kv_heads()),
        group: Divisor::new(op.group()),
        rows: Divisor::new(work.rows),
        parts: Divisor::new(parts),
        section_blocks: Divisor::new(section * work.rows.div_ceil(shape.rows)),
        section_pairs: Divisor::new(section),
        last_section_pairs: Divisor::new(work.pairs - last_section * section),
        last_section: last_section as u32,
        first_block: 0,
        // It saved 8% of 64 x 12 heads of 128 tokens on an H100. Where there are parts, a block
        // does not know its keys yet.
        prefetching: if parts == 1 {
            (shape.min_blocks * units) as u32
        } else {
            0
        },
        queries: op.queries() as u32,
        keys: op.keys() as u32,
        size: op.head_size().next_multiple_of(per_vector) as u32,
        value_size: op.value_size().next_multiple_of(per_vector) as u32,
        columns: op.value_size() as u32,
        ahead: if op.causal() { 0 } else { MOST_TOKENS as u32 },
        behind: window as u32 - 1,
        scale,
        softcap: op.softcap().unwrap_or(0.0) as f32,
        to_log2: if shape.adjusts {
            LOG2_E
        } else {
            scale * LOG2_E
        },
        mask_is_f32: op
            .mask()
            .is_some_and(|mask| mask.dtype() == DType::F32)
            .into(),
        y_is_packed: Heads::is_in_runs(&y, 4).into(),
    };

    let wave_size = planner.abilities().wave_size as usize;
    let kernel = (FAMILY.module(shape), "attention");
    let block = (shape.waves() * wave_size, shape.shared_memory());
    launch(planner, kernel, shape.blocks(work) * parts, block, argument);
    if parts > 1 {
        let kernel = (MERGE.module(Merge { dtype: work.dtype }), "attention_merge");
        // A thread has four parts in flight.
        let threads = (fours * parts.div_ceil(4))
            .next_multiple_of(wave_size)
            .min(256);
        launch(
            planner,
            kernel,
            work.pairs * work.rows,
            (threads, 0),
            argument,
        );
    }
    Ok(())
}

fn launch(
    planner: &mut Planner<'_>,
    (module, entry): (Module, &'static str),
    blocks: usize,
    (threads, shared_memory): (usize, usize),
    mut argument: Argument,
) {
    for first in (0..blocks).step_by(planner.most_blocks(threads as u32)) {
        argument.first_block = first as u32;
        planner.launch(module, entry, blocks - first, threads as u32, &argument);
        planner.share_memory(shared_memory);
        planner.start_early();
    }
}

/// The operand, or a copy of it whose rows are aligned and filled up with zeros to whole vectors.
fn in_vectors(planner: &mut Planner<'_>, operand: View) -> Result<Heads> {
    let per_vector = 16 / operand.dtype.size();
    if Heads::is_in_runs(&operand, per_vector) {
        return Ok(Heads::of(&operand));
    }
    let mut shape = operand.layout.shape().to_vec();
    let size = shape[3];
    shape[3] = size.next_multiple_of(per_vector);
    let padded = Layout::contiguous(&shape)?;
    let copy = planner.scratch_view(operand.dtype, &padded)?;
    if shape[3] > size {
        copy::fill(planner, Scalar::Float(0.0), copy)?;
    }
    let layout = &padded.narrow(3, 0, size)?;
    copy::copy(planner, operand, View { layout, ..copy })?;
    Ok(Heads::of(&copy))
}

/// Each head size for few rows and for many, with the dtypes taking turns, and the largest in all.
pub(super) fn sample_modules(abilities: &Abilities) -> Vec<Module> {
    use DType::{BF16, F16, F32};
    let mut modules = Vec::from([BF16, F32].map(|dtype| MERGE.module(Merge { dtype })));
    let in_turn = SIZES.into_iter().zip([F16, BF16, F16, BF16, BF16]);
    for (size, dtype) in in_turn.chain([(32, F32), (128, F32), (256, F32)]) {
        for rows in [1, 1024] {
            let work = Work {
                dtype,
                size,
                pairs: 1,
                rows,
                adjusts: false,
            };
            modules.extend(Shape::choose(work, abilities, 1).map(|shape| FAMILY.module(shape)));
        }
    }
    modules
}
