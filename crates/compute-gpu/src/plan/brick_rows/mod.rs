//! Softmax and norms of rows that lie across memory or are very short, in the words of `row_stages.hip`.

mod bricks;

use bricks::Bricks;
use bytemuck::{Pod, Zeroable};
use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{DType, Result};

use super::brick;
use super::planner::View;
use super::{Module, Planner};
use crate::driver::DevicePtr;

/// Past this width, a copy of one operand and then `rows.hip` is as quick.
const LONG_ROW: usize = 1024;
/// The widest contiguous rows that bricks take: if they are whole vectors, and if not.
const SHORT_ROW: usize = 16;
const SHORT_RAGGED_ROW: usize = 31;
const MERGING_THREADS: usize = 256;
const MERGED_AT_ONCE: usize = 256;
const SUMMARY_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Whole,
    Measure,
    Finish,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Function {
    summaries: u64,
    segments: u64,
    parameters: [DevicePtr; 2],
    scale_or_eps: f32,
    centred: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct MergeArguments {
    from: u64,
    to: u64,
    rows: u64,
    width: u64,
    segment_width: u64,
    segments: u64,
    at_once: u64,
    groups: u64,
    centred: u64,
}

/// What is done to each row.
pub(super) struct Work {
    function: Function,
    /// That of the rows, and that of a norm's parameters.
    dtypes: (DType, Option<DType>),
}

impl Work {
    pub(super) fn softmax(dtype: DType, scale: f64) -> Self {
        let function = Function {
            scale_or_eps: scale as f32,
            ..Zeroable::zeroed()
        };
        Self {
            function,
            dtypes: (dtype, None),
        }
    }

    /// `parameters` are the addresses of the weight and the bias, or 0.
    pub(super) fn norm(op: &Norm, parameter_dtype: DType, parameters: [DevicePtr; 2]) -> Self {
        let function = Function {
            parameters,
            scale_or_eps: op.eps() as f32,
            centred: (op.kind() == NormKind::Layer).into(),
            ..Zeroable::zeroed()
        };
        Self {
            function,
            dtypes: (op.x().dtype(), Some(parameter_dtype)),
        }
    }
}

/// Whether bricks take these rows, which `rows.hip` would need copies of, or waste its threads on.
#[inline]
pub(super) fn is_quicker(x: &Operand, y: &Operand) -> bool {
    let width = x.shape().last().copied().unwrap_or(1);
    let crossing = [x, y]
        .into_iter()
        .filter(|it| it.layout().strides().last() != Some(&1))
        .count();
    let is_ragged = !(width * x.dtype().size()).is_multiple_of(16);
    let is_short = width <= SHORT_ROW || is_ragged && width <= SHORT_RAGGED_ROW;
    // Along a broadcast axis, no image would bound a brick.
    let moves = |(&size, &stride): (&usize, &isize)| size == 1 || stride != 0;
    (crossing == 2 || crossing == 1 && width <= LONG_ROW || is_short)
        && x.dtype() != DType::F64
        && width > 1
        && x.shape().iter().zip(x.layout().strides()).all(moves)
        && brick::suits(x.layout())
        && brick::suits_output(y.layout())
}

pub(super) fn plan(planner: &mut Planner<'_>, mut work: Work, x: View, y: View) -> Result<()> {
    let bricks = Bricks::new(planner, &x, &y)?;
    if bricks.launch_whole(planner, &work) {
        return Ok(());
    }

    let (width, brick) = (bricks.width(), bricks.cut(Stage::Measure));
    let (count, segment_width) = (x.layout.len() / width, brick.extent[bricks.axis()]);
    let segments = width.div_ceil(segment_width);
    let mut merge = MergeArguments {
        from: planner.scratch(DType::F32, &[count, segments, SUMMARY_WORDS])?,
        rows: count as u64,
        width: width as u64,
        segment_width: segment_width as u64,
        segments: segments as u64,
        at_once: MERGED_AT_ONCE as u64,
        centred: work.function.centred.into(),
        ..Zeroable::zeroed()
    };
    (work.function.summaries, work.function.segments) = (merge.from, merge.segments);
    let module = bricks.launch(planner, &work, Stage::Measure, &brick);
    while merge.segments > 1 {
        merge.groups = merge.segments.div_ceil(merge.at_once);
        let waves = (merge.rows * merge.groups) as usize;
        merge.to = planner.scratch(DType::F32, &[waves, SUMMARY_WORDS])?;
        let blocks = (waves * planner.gpu().wave_size as usize).div_ceil(MERGING_THREADS);
        planner.launch(
            module,
            "merge_segments",
            blocks,
            MERGING_THREADS as u32,
            &merge,
        );
        planner.start_early();
        (merge.from, merge.segments) = (merge.to, merge.groups);
        merge.segment_width *= merge.at_once;
    }
    work.function.summaries = merge.from;
    bricks.launch(planner, &work, Stage::Finish, &bricks.cut(Stage::Finish));
    Ok(())
}

/// With a dtype for parameters they are a norm's, and otherwise softmax's.
pub(super) fn sample_modules(dtype: DType, parameter_dtype: Option<DType>) -> Vec<Module> {
    let dtypes = (dtype, parameter_dtype);
    let stages = [Stage::Whole, Stage::Measure, Stage::Finish];
    Vec::from(stages.map(|stage| bricks::sample_module(dtypes, stage)))
}
