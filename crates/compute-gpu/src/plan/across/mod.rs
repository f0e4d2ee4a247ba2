//! Softmax and norms of rows that lie across memory, in the words of `across.hip`.

mod bricks;
mod strips;

use bricks::Bricks;
use bytemuck::{Pod, Zeroable};
use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{DType, Layout, Result};
use strips::Strips;

use super::brick;
use super::elementwise::in_memory_order;
use super::planner::View;
use super::{Module, Planner};
use crate::driver::DevicePtr;

const SOURCE: &str = concat!(
    "typedef Dtype<DTYPE>::Type T;\ntypedef float Real;\n",
    kernel_files!("mass", "moments", "across"),
);

/// From this width on, a copy of one operand and then `rows.hip` is as quick.
const LONG_ROW: usize = 256;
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
struct Columns {
    address: u64,
    step: u32,
    absent: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Function {
    summaries: u64,
    segments: u64,
    parameters: [Columns; 2],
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
    pub(super) fn norm(
        op: &Norm,
        x: &View,
        parameter_dtype: DType,
        parameters: [DevicePtr; 2],
    ) -> Self {
        let columns = |address, absent| match address {
            0 => Columns {
                address: x.region.address,
                step: 0,
                absent,
            },
            _ => Columns {
                address,
                step: parameter_dtype.size() as u32,
                absent: 0.0,
            },
        };
        let function = Function {
            parameters: [columns(parameters[0], 1.0), columns(parameters[1], -0.0)],
            scale_or_eps: op.eps() as f32,
            centred: (op.kind() == NormKind::Layer).into(),
            ..Zeroable::zeroed()
        };
        Self {
            function,
            dtypes: (x.dtype, Some(parameter_dtype)),
        }
    }
}

/// Those of x and y, in the order of x's memory.
struct Rows {
    addresses: [DevicePtr; 2],
    starts: [Layout; 2],
    steps: [isize; 2],
    width: usize,
    /// That of an element.
    size: usize,
}

impl Rows {
    fn new(x: &View, y: &View) -> Result<Self> {
        let [(x_starts, width, x_step), (y_starts, _, y_step)] =
            [x, y].map(|it| it.layout.split_last_axis());
        Ok(Self {
            addresses: [x.address(), y.address()],
            starts: in_memory_order([x_starts, y_starts])?,
            steps: [x_step, y_step],
            width,
            size: x.dtype.size(),
        })
    }

    fn byte_steps(&self) -> [i64; 2] {
        self.steps.map(|step| step as i64 * self.size as i64)
    }
}

/// Whether these kernels take the rows, which `rows.hip` would need copies of.
#[inline]
pub(super) fn is_quicker(x: &Operand, y: &Operand) -> bool {
    let width = x.shape().last().copied().unwrap_or(1);
    let crossing = [x, y]
        .into_iter()
        .filter(|it| it.layout().strides().last() != Some(&1))
        .count();
    // Along a broadcast axis, no image would bound a brick.
    let moves = |(&size, &stride): (&usize, &isize)| size == 1 || stride != 0;
    (crossing == 2 || crossing == 1 && width < LONG_ROW)
        && x.dtype() != DType::F64
        && width > 1
        && x.shape().iter().zip(x.layout().strides()).all(moves)
        && brick::suits(x.layout())
        && brick::suits_output(y.layout())
}

pub(super) fn plan(planner: &mut Planner<'_>, mut work: Work, x: View, y: View) -> Result<()> {
    let rows = Rows::new(&x, &y)?;
    let strips = Strips::of(&rows);
    if strips
        .as_ref()
        .is_some_and(|it| it.launch_whole(planner, &work))
    {
        return Ok(());
    }
    let bricks = Bricks::new(planner, &rows, [&x, &y])?;
    if bricks.launch_whole(planner, &work) {
        return Ok(());
    }

    let segment_width = strips
        .as_ref()
        .map_or_else(|| bricks.segment_width(), Strips::segment_width);
    let launch = |planner: &mut Planner<'_>, work: &Work, stage| match &strips {
        Some(strips) => strips.launch_segments(planner, work, stage),
        None => bricks.launch_segments(planner, work, stage),
    };
    let (count, segments) = (rows.starts[0].len(), rows.width.div_ceil(segment_width));
    let mut merge = MergeArguments {
        from: planner.scratch(DType::F32, &[count, segments, SUMMARY_WORDS])?,
        rows: count as u64,
        width: rows.width as u64,
        segment_width: segment_width as u64,
        segments: segments as u64,
        at_once: MERGED_AT_ONCE as u64,
        centred: work.function.centred.into(),
        ..Zeroable::zeroed()
    };
    (work.function.summaries, work.function.segments) = (merge.from, merge.segments);
    let module = launch(planner, &work, Stage::Measure);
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
    launch(planner, &work, Stage::Finish);
    Ok(())
}

/// With a dtype for parameters they are a norm's, and otherwise softmax's.
pub(super) fn sample_modules(dtype: DType, parameter_dtype: Option<DType>) -> Vec<Module> {
    let dtypes = (dtype, parameter_dtype);
    let of = |stage| {
        [
            bricks::sample_module(dtypes, stage),
            strips::sample_module(dtypes, stage),
        ]
    };
    [Stage::Whole, Stage::Measure, Stage::Finish]
        .map(of)
        .concat()
}
