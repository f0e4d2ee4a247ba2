use bytemuck::{Pod, Zeroable};
use compute_core::op::Cumsum;
use compute_core::{DType, Layout, Result, Scalar};

use super::elementwise::in_memory_order;
use super::module::{Family, NUMBER, parameters};
use super::nest::{self, Nest};
use super::{Module, Planner, copy};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "cumsum",
    &[
        NUMBER,
        nest::SOURCE,
        include_str!("../../kernels/cumsum.hip"),
    ],
);

const THREADS: usize = 256;
/// Fewer blocks than this leave memory idle, and are worth cutting the rows to avoid.
const BLOCKS_PER_UNIT: usize = 4;
/// More than fit at once, so that those under way fit the cache.
const SEGMENTS_PER_UNIT: usize = 16;
/// The totals that one thread waits for.
const MOST_AWAITED: usize = 64;
/// A shorter segment takes less time than the wait that it needs.
const LEAST_TILES: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    rows: Nest<2>,
    x: u64,
    y: u64,
    totals: u64,
    last_taken: u64,
    x_step: i64,
    y_step: i64,
    width: u64,
    segments: u64,
    segment_width: u64,
    blocks: u64,
    rows_per_block: u32,
    threads_along_rows: u32,
}

pub(super) fn supports(op: &Cumsum) -> bool {
    DType::NUMBERS.contains(&op.x().dtype())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Cumsum) -> Result<()> {
    let (x, y, axis) = (planner.input(op.x()), planner.output(op.y()), op.axis());
    let starts = in_memory_order([x.layout.narrow(axis, 0, 1)?, y.layout.narrow(axis, 0, 1)?])?;
    let (rows, width, size) = (starts[0].len(), x.layout.shape()[axis], x.dtype.size());
    let step = x.layout.strides()[axis].abs();
    let threads_along_rows = rows == 1
        || starts[0]
            .strides()
            .last()
            .is_none_or(|next_row| step <= next_row.abs());

    let each = (16 / size).max(8);
    let side_by_side = if threads_along_rows {
        1
    } else {
        rows.next_power_of_two()
            .min(planner.gpu().wave_size as usize)
    };
    let lanes = width
        .div_ceil(each)
        .next_power_of_two()
        .min(THREADS / side_by_side);
    let row_blocks = rows.div_ceil(THREADS / lanes);
    let units = planner.gpu().compute_units as usize;
    let wanted_segments = match 2 * row_blocks > units * BLOCKS_PER_UNIT {
        true => 1,
        false => units * SEGMENTS_PER_UNIT / row_blocks,
    }
    .min(lanes * MOST_AWAITED);
    let segment_width = width
        .div_ceil(wanted_segments)
        .next_multiple_of(LEAST_TILES * lanes * each);
    let segments = width.div_ceil(segment_width);

    let mut arguments = Arguments {
        rows: Nest::new(starts, [size; 2]),
        x: x.address(),
        y: y.address(),
        x_step: x.byte_stride(axis),
        y_step: y.byte_stride(axis),
        width: width as u64,
        segments: segments as u64,
        segment_width: segment_width as u64,
        blocks: (row_blocks * segments) as u64,
        rows_per_block: (THREADS / lanes) as u32,
        threads_along_rows: threads_along_rows.into(),
        ..Zeroable::zeroed()
    };
    if segments > 1 {
        let words = Layout::contiguous(&[2 * rows * segments + 1])?;
        let scratch = planner.scratch_view(DType::I64, &words)?;
        copy::fill(planner, Scalar::Int(-1), scratch)?;
        (arguments.last_taken, arguments.totals) = (scratch.address(), scratch.address() + 8);
    }
    planner.launch(
        module(x.dtype),
        "cumsum",
        row_blocks * segments,
        THREADS as u32,
        &arguments,
    );
    planner.start_early();
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 3] {
    [DType::BF16, DType::F32, DType::I64].map(module)
}
