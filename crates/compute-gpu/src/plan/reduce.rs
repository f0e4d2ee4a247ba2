use bytemuck::{Pod, Zeroable};
use compute_core::op::{Reduce, ReduceAxes, Reduction};
use compute_core::{DType, MAX_RANK, Result};

use super::elementwise::in_memory_order;
use super::module::{Family, NUMBER, parameters};
use super::planner::View;
use super::{Module, Planner, reduce_bricks, reduce_columns};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> =
    Family::new("reduce", &[NUMBER, kernel_files!("partial", "reduce")]);

/// In the order of the kernel's numbers for them.
const REDUCTIONS: [Reduction; 6] = [
    Reduction::Sum,
    Reduction::Mean,
    Reduction::Max,
    Reduction::ArgMax,
    Reduction::Min,
    Reduction::ArgMin,
];

const THREADS: usize = 256;
/// A partial result costs a thread as much as this many elements.
const MERGE_WEIGHT: usize = 8;
/// The kernel's four loads, each a vector of 16-bit elements.
const ELEMENTS_PER_THREAD: usize = 32;
/// Keeps each of a thread's four running sums to 512 terms, and so its error small.
const MOST_PER_THREAD: usize = 2048;
/// Their results are added one after another, so the same goes for these.
const MOST_LINES_PER_SEGMENT: usize = 256;
/// As many blocks as a compute unit can hold.
const BLOCKS_PER_UNIT: usize = 8;
pub(super) const PARTIAL_SIZE: usize = 16;

/// `Results` of partial.hip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Results {
    y: u64,
    terms: u64,
    reduction: u32,
    size: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    x: u64,
    results: Results,
    partials: u64,
    rows: u64,
    width: u64,
    segments: u64,
    segment_width: u64,
    blocks: u64,
    lines: u64,
    lines_per_segment: u64,
    pieces: u64,
    step: i64,
    size: [u64; MAX_RANK],
    x_stride: [i64; MAX_RANK],
    y_stride: [i64; MAX_RANK],
    axes: u32,
    line_axes: u32,
    rows_per_block: u32,
    threads_along_rows: u32,
    merges: u64,
}

pub(super) fn supports(op: &Reduce) -> bool {
    REDUCTIONS.contains(&op.reduction())
}

pub(super) fn supports_axes(op: &ReduceAxes) -> bool {
    REDUCTIONS.contains(&op.reduction())
}

/// How many rows a block takes when its threads lie along rows of `width`.
fn rows_per_block(width: usize) -> usize {
    THREADS
        / width
            .div_ceil(ELEMENTS_PER_THREAD)
            .next_power_of_two()
            .min(THREADS)
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Reduce) -> Result<()> {
    launch(
        planner,
        op.reduction(),
        planner.input(op.x()),
        planner.output(op.y()),
    )
}

pub(super) fn plan_axes(planner: &mut Planner<'_>, op: &ReduceAxes) -> Result<()> {
    launch(
        planner,
        op.reduction(),
        planner.input(op.x()),
        planner.output(op.y()),
    )
}

fn launch(planner: &mut Planner<'_>, reduction: Reduction, x: View, y: View) -> Result<()> {
    let code = REDUCTIONS.iter().position(|&known| known == reduction);
    let (starts, terms) = ReduceAxes::split(x.layout, y.layout)?;
    let (lines, width, step) = terms.split_last_axis();
    let [starts, results] = in_memory_order([starts, *y.layout])?;
    let rows = starts.len();

    let threads_along_rows = starts
        .strides()
        .last()
        .is_none_or(|next_row| step.abs() <= next_row.abs());
    let wave = planner.gpu().wave_size as usize;
    let side_by_side = if threads_along_rows {
        1
    } else {
        rows.next_power_of_two().min(wave)
    };
    let per_block = rows_per_block(width).max(side_by_side);
    let row_blocks = rows.div_ceil(per_block);
    let wanted_segments =
        (planner.gpu().compute_units as usize * BLOCKS_PER_UNIT / row_blocks).max(1);
    let least_width = THREADS / per_block * ELEMENTS_PER_THREAD;
    let lines_per_segment = lines
        .len()
        .div_ceil(wanted_segments)
        .min(MOST_LINES_PER_SEGMENT);
    let line_groups = lines.len().div_ceil(lines_per_segment);
    let segment_width = width
        .div_ceil((wanted_segments / line_groups).max(1))
        .next_multiple_of(least_width)
        .min(THREADS / per_block * MOST_PER_THREAD);
    let pieces = width.div_ceil(segment_width);
    let segments = line_groups * pieces;

    let mut arguments = Arguments {
        x: x.address(),
        results: Results {
            y: y.address(),
            terms: terms.len() as u64,
            reduction: code.ok_or_else(|| planner.unsupported(reduction))? as u32,
            size: y.dtype.size() as u32,
        },
        partials: 0,
        rows: rows as u64,
        width: width as u64,
        segments: segments as u64,
        segment_width: segment_width as u64,
        blocks: (row_blocks * segments) as u64,
        step: step as i64,
        lines: lines.len() as u64,
        lines_per_segment: lines_per_segment as u64,
        pieces: pieces as u64,
        size: each_innermost_first(starts.shape(), lines.shape()).map(|size| size as u64),
        x_stride: each_innermost_first(starts.strides(), lines.strides())
            .map(|stride| stride as i64),
        y_stride: each_innermost_first(results.strides(), &[]).map(|stride| stride as i64),
        axes: starts.rank() as u32,
        line_axes: lines.rank() as u32,
        rows_per_block: per_block as u32,
        threads_along_rows: threads_along_rows.into(),
        merges: 0,
    };
    let launch = |planner: &mut Planner<'_>, arguments: &Arguments| {
        let blocks = arguments.blocks as usize;
        planner.launch(
            module(x.dtype),
            "reduce_rows",
            blocks,
            THREADS as u32,
            arguments,
        );
        planner.start_early();
    };
    let (partials, segments) = if reduce_columns::is_quicker(&x, [&starts, &results], &terms) {
        reduce_columns::launch(planner, arguments.results, &x, [&starts, &results], &terms)?
    } else if reduce_bricks::is_quicker(&x, &starts, &terms) {
        reduce_bricks::launch(
            planner,
            arguments.results,
            [&x, &y],
            [&starts, &results],
            &terms,
        )?
    } else {
        if segments > 1 {
            arguments.partials = planner
                .resources
                .scratch(rows * segments * PARTIAL_SIZE)?
                .address;
        }
        launch(planner, &arguments);
        (arguments.partials, segments)
    };
    if segments > 1 {
        let per_block = rows_per_block(segments * MERGE_WEIGHT);
        let merging = Arguments {
            partials,
            segments: segments as u64,
            rows_per_block: per_block as u32,
            blocks: rows.div_ceil(per_block) as u64,
            threads_along_rows: 1,
            merges: 1,
            ..arguments
        };
        launch(planner, &merging);
    }
    Ok(())
}

fn each_innermost_first<T: Copy + Default>(first: &[T], second: &[T]) -> [T; MAX_RANK] {
    let mut values = first.iter().rev().chain(second.iter().rev());
    std::array::from_fn(|_| values.next().copied().unwrap_or_default())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    DType::FLOATS
        .iter()
        .copied()
        .chain([DType::U8])
        .map(module)
        .chain([
            reduce_bricks::module(DType::BF16),
            reduce_columns::module(DType::BF16),
        ])
}
