//! Reductions in the words of `reduce_columns.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Layout, Result};

use super::module::{Family, NUMBER, parameters};
use super::nest::{self, Nest};
use super::planner::View;
use super::reduce::{PARTIAL_SIZE, Results};
use super::{Module, Planner};
use crate::driver::DevicePtr;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "reduce_columns",
    &[
        NUMBER,
        nest::SOURCE,
        kernel_files!("shifted", "partial", "reduce_columns"),
    ],
);

const THREADS: usize = 256;
/// With fewer terms for each, writing the results takes a large share of the time, and bricks do it better.
const LEAST_TERMS: usize = 16;
/// The same if the results lie in the order of the columns.
const LEAST_TERMS_IN_ORDER: usize = 64;
/// The strips of a block that has lanes: 256 bytes of each row.
const SIDE_BY_SIDE: usize = 16;
/// The terms that make a lane worth its share in adding up, and the most that keep its error small.
const LEAST_PER_LANE: usize = 16;
const MOST_PER_LANE: usize = 2048;
/// As many blocks as a compute unit can hold.
const BLOCKS_PER_UNIT: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    rows: Nest<2>,
    x: u64,
    results: Results,
    partials: u64,
    term_stride: i64,
    result_stride: i64,
    columns: u64,
    row_strips: u64,
    strips: u64,
    sets: u64,
    blocks: u64,
    segment_terms: u32,
    side_by_side: u32,
    shifted: u32,
    padding: u32,
}

/// `starts` says where the `terms` of each result are, in `x`.
pub(super) fn is_quicker(x: &View, [starts, of_y]: [&Layout; 2], terms: &Layout) -> bool {
    let least_terms = match of_y.split_last_axis().2 {
        1 => LEAST_TERMS_IN_ORDER,
        _ => LEAST_TERMS,
    };
    let ((_, columns, step), size) = (starts.split_last_axis(), x.dtype.size());
    // Bytes would need more registers than a thread has.
    step == 1
        && size > 1
        && columns * size >= 16
        && terms.rank() == 1
        && terms.len() >= least_terms
        && x.is_padded()
}

/// Gives the partial results, and how many there are for each of `starts`. With one, there is no
/// more to do.
pub(super) fn launch(
    planner: &mut Planner<'_>,
    results: Results,
    x: &View,
    [starts, of_y]: [&Layout; 2],
    terms: &Layout,
) -> Result<(DevicePtr, usize)> {
    let (size, (rows, columns, _)) = (x.dtype.size(), starts.split_last_axis());
    let row_strips = (columns * size).div_ceil(16);
    let strips = rows.len() * row_strips;
    let wanted_blocks = planner.gpu().compute_units as usize * BLOCKS_PER_UNIT;
    // Lanes also keep narrow rows' reads together.
    let filling = (4 * wanted_blocks * THREADS)
        .div_ceil(strips)
        .max(SIDE_BY_SIDE / row_strips)
        .next_power_of_two();
    let most_lanes = THREADS / SIDE_BY_SIDE.min(row_strips.next_power_of_two());
    let lanes = filling
        .min(most_lanes)
        .min((terms.len() / LEAST_PER_LANE).max(1).next_power_of_two());
    let sets = strips.div_ceil(THREADS / lanes);
    let segment_terms = terms
        .len()
        .div_ceil((wanted_blocks / sets).max(1))
        .clamp(lanes * LEAST_PER_LANE, lanes * MOST_PER_LANE);
    let segments = terms.len().div_ceil(segment_terms);
    let (partials, written, scale) = match segments {
        1 => (0, *of_y, 1),
        _ => (
            planner
                .resources
                .scratch(starts.len() * segments * PARTIAL_SIZE)?
                .address,
            starts.to_contiguous(),
            segments,
        ),
    };
    let (written_rows, _, result_step) = written.split_last_axis();
    let mut steps = rows
        .strides()
        .iter()
        .chain(terms.strides())
        .copied()
        .chain([columns as isize]);
    let is_aligned =
        x.address().is_multiple_of(16) && steps.all(|step| step * size as isize % 16 == 0);
    let arguments = Arguments {
        rows: Nest::new([rows, written_rows], [size, scale]),
        x: x.address(),
        results,
        partials,
        term_stride: terms.strides()[0] as i64 * size as i64,
        result_stride: result_step as i64 * scale as i64,
        columns: columns as u64,
        row_strips: row_strips as u64,
        strips: strips as u64,
        sets: sets as u64,
        blocks: (sets * segments) as u64,
        segment_terms: segment_terms as u32,
        side_by_side: (THREADS / lanes) as u32,
        shifted: (!is_aligned).into(),
        padding: 0,
    };
    planner.launch(
        module(x.dtype),
        "reduce_columns",
        sets * segments,
        THREADS as u32,
        &arguments,
    );
    planner.start_early();
    Ok((partials, segments))
}

pub(super) fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}
