use bytemuck::{Pod, Zeroable};
use compute_core::op::{Reduce, Reduction};
use compute_core::{DType, MAX_RANK, Result};

use super::elementwise::{in_memory_order, innermost_first};
use super::module::{Family, parameters};
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> =
    Family::new("reduce", &[include_str!("../../kernels/reduce.hip")]);

/// In the order of the kernel's numbers for them.
const REDUCTIONS: [Reduction; 4] = [
    Reduction::Sum,
    Reduction::Mean,
    Reduction::Max,
    Reduction::ArgMax,
];

const THREADS: usize = 256;
/// The kernel's four loads, each a vector of 16-bit elements.
const ELEMENTS_PER_THREAD: usize = 32;
/// Keeps each of a thread's four running sums to 512 terms, and so its error small.
const MOST_PER_THREAD: usize = 2048;
/// As many blocks as a compute unit can hold.
const BLOCKS_PER_UNIT: usize = 8;
const PARTIAL_SIZE: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    x: u64,
    y: u64,
    partials: u64,
    rows: u64,
    width: u64,
    segments: u64,
    segment_width: u64,
    blocks: u64,
    step: i64,
    size: [u64; MAX_RANK - 1],
    x_stride: [i64; MAX_RANK - 1],
    y_stride: [i64; MAX_RANK - 1],
    axes: u32,
    rows_per_block: u32,
    threads_along_rows: u32,
    index_size: u32,
    reduction: u32,
    merges: u32,
}

pub(super) fn supports(op: &Reduce) -> bool {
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
    let (x, y) = (planner.input(op.x()), planner.output(op.y()));
    let reduction = REDUCTIONS.iter().position(|&known| known == op.reduction());
    let (starts, width, step) = x.layout.split_last_axis();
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
    let segment_width = width
        .div_ceil(wanted_segments)
        .next_multiple_of(least_width)
        .min(THREADS / per_block * MOST_PER_THREAD);
    let segments = width.div_ceil(segment_width);

    let strides = |strides: &[isize]| innermost_first(strides.iter().map(|&stride| stride as i64));
    let mut arguments = Arguments {
        x: x.address(),
        y: y.address(),
        partials: 0,
        rows: rows as u64,
        width: width as u64,
        segments: segments as u64,
        segment_width: segment_width as u64,
        blocks: (row_blocks * segments) as u64,
        step: step as i64,
        size: innermost_first(starts.shape().iter().map(|&size| size as u64)),
        x_stride: strides(starts.strides()),
        y_stride: strides(results.strides()),
        axes: starts.rank() as u32,
        rows_per_block: per_block as u32,
        threads_along_rows: threads_along_rows.into(),
        index_size: y.dtype.size() as u32,
        reduction: reduction.ok_or_else(|| planner.unsupported(op.reduction()))? as u32,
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
    if segments > 1 {
        arguments.partials = planner
            .resources
            .scratch(rows * segments * PARTIAL_SIZE)?
            .address;
        launch(planner, &arguments);
        let per_block = rows_per_block(segments);
        arguments.rows_per_block = per_block as u32;
        arguments.blocks = rows.div_ceil(per_block) as u64;
        (arguments.threads_along_rows, arguments.merges) = (1, 1);
    }
    launch(planner, &arguments);
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    DType::FLOATS.iter().copied().map(module)
}
