//! What the kernels that hold a row in registers share: norms and softmax.

mod limits;
mod samples;
mod sharing;
mod streams;

use bytemuck::{Pod, Zeroable};
use compute_core::op::Operand;
use compute_core::{DType, Layout, Result, Scalar};
use limits::Limits;
pub(super) use samples::sample_modules;
use sharing::Sharing;
pub(super) use sharing::{Class, Parameters};
pub(super) use streams::{Alignment, RowAxes, Stream};

use super::planner::View;
use super::{Planner, cast, copy};

pub(super) const SOURCE: &str = concat!(
    include_str!("../../../kernels/shifted.hip"),
    include_str!("../../../kernels/rows.hip"),
    include_str!("../../../kernels/segments.hip"),
);

/// No card cuts a row this wide into segments, whose blocks may read each other's.
pub(super) const WIDEST_IN_PLACE: usize = 4096;

/// `MOST_SEGMENTS_TOGETHER` of segments.hip.
const MOST_SEGMENTS_TOGETHER: usize = 512;
/// The largest summary of a segment is four f64.
const SUMMARY_WORDS: usize = 4;

/// `Stage` of rows.hip.
const TOGETHER: u32 = 0;
const MEASURE: u32 = 1;
const FINISH: u32 = 2;

/// `Rows` of rows.hip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Rows {
    count: u64,
    inner: [u64; 2],
    width: u64,
    segments: u64,
    blocks: u64,
    summaries: u64,
    segment_width: u32,
    stage: u32,
    prefetch_distance: u64,
}

impl Rows {
    /// Whether this launch is the second reading of rows that an earlier one measured.
    pub(super) fn is_second_reading(&self) -> bool {
        self.stage == FINISH
    }
}

/// Whether the kernels can address these rows as they lie.
pub(super) fn supports<'a, const COUNT: usize>(
    operands: impl IntoIterator<Item = &'a Operand>,
    layouts: [&Layout; COUNT],
) -> bool {
    operands
        .into_iter()
        .all(|operand| operand.layout().strides().last() == Some(&1))
        && (layouts.iter().all(|layout| layout.is_contiguous()) || RowAxes::of(layouts).is_some())
}

/// An input if it has `dtype` and may be read by whole aligned vectors; or else a copy that does,
/// whose layout is kept in `copied`.
#[inline]
pub(super) fn readable<'a>(
    planner: &mut Planner<'_>,
    input: &'a Operand,
    dtype: DType,
    copied: &'a mut Option<Layout>,
) -> Result<View<'a>> {
    let view = planner.input(input);
    if view.dtype == dtype && view.is_padded() {
        return Ok(view);
    }
    copy_as(planner, view, dtype, copied)
}

#[cold]
fn copy_as<'a>(
    planner: &mut Planner<'_>,
    view: View,
    dtype: DType,
    layout: &'a mut Option<Layout>,
) -> Result<View<'a>> {
    let copy = planner.scratch_view(dtype, layout.insert(view.layout.to_contiguous()))?;
    cast::cast(planner, view, copy)?;
    Ok(copy)
}

/// Plans the launches of one op. `arguments` gives the class and kernel argument of each.
pub(super) fn plan<A: Pod, const COUNT: usize>(
    planner: &mut Planner<'_>,
    class: Class,
    axes: &RowAxes<COUNT>,
    width: usize,
    arguments: impl Fn(Rows) -> (Class, A),
) -> Result<()> {
    let [outer, middle, inner] = axes.sizes;
    let count = (outer * middle * inner) as usize;
    let limits = Limits::of(planner.gpu(), planner.abilities());
    let sharing = Sharing::new(&class, &limits, width);
    let segments = sharing.segments;
    let mut rows = Rows {
        count: count as u64,
        inner: [middle, inner],
        width: width as u64,
        segments: segments as u64,
        blocks: (count.div_ceil(sharing.groups_per_block) * segments) as u64,
        summaries: 0,
        segment_width: sharing.segment_width as u32,
        prefetch_distance: sharing.prefetch_distance as u64,
        stage: TOGETHER,
    };
    let blocks = rows.blocks as usize;
    let threads = (sharing.group * sharing.groups_per_block) as u32;
    let launch = |planner: &mut Planner<'_>, entry, blocks, threads, rows| {
        let (class, argument) = arguments(rows);
        planner.launch(sharing.module(&class), entry, blocks, threads, &argument);
        planner.start_early();
    };
    if segments == 1 {
        launch(planner, "whole_rows", blocks, threads, rows);
        return Ok(());
    }

    debug_assert!(width > WIDEST_IN_PLACE);
    let words = Layout::contiguous(&[count * segments * SUMMARY_WORDS])?;
    let summaries = planner.scratch_view(DType::I64, &words)?;
    rows.summaries = summaries.address();
    if sharing.together && segments <= MOST_SEGMENTS_TOGETHER {
        copy::fill(planner, Scalar::Int(-1), summaries)?;
        launch(planner, "segments", blocks, threads, rows);
    } else {
        launch(
            planner,
            "segments",
            blocks,
            threads,
            Rows {
                stage: MEASURE,
                ..rows
            },
        );
        launch(
            planner,
            "merge_segments",
            count,
            planner.gpu().wave_size,
            rows,
        );
        launch(
            planner,
            "segments",
            blocks,
            threads,
            Rows {
                stage: FINISH,
                ..rows
            },
        );
    }
    Ok(())
}
