//! Softmax and norms in the words of `brick_rows.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::op::Operand;
use compute_core::{DType, Layout, Result};

use super::brick::{self, Axes, Brick, Length, Sides, Strides, THREADS, Walk};
use super::elementwise::in_memory_order;
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::driver::DevicePtr;

parameters! {
    struct Parameters { dtype: DType, parameter_dtype: DType, is_norm: bool }
}

static FAMILY: Family<Parameters> = Family::new(
    "brick_rows",
    &[
        "typedef Dtype<DTYPE>::Type T;\ntypedef Dtype<PARAMETER_DTYPE>::Type Parameter;\ntypedef float Real;\n",
        kernel_files!("shifted", "chunk"),
        brick::SOURCE,
        kernel_files!("brick_walk", "mass", "moments", "brick_rows"),
    ],
);

/// The elements of one lane, and the most lanes of a row.
const EACH: usize = 32;
const MOST_LANES: usize = 32;
/// From this width on, a copy of one operand and then `rows.hip` is as quick.
const LONG_ROW: usize = 256;
/// The segments to try in turn. With the last, any brick has room for good spans.
const SEGMENTS: [usize; 3] = [256, 64, 16];
const USUAL_BYTES: usize = 16 << 10;
/// A brick grows past the usual size until its spans have `GOOD_SPAN` bytes. With less than
/// `LEAST_SPAN`, it is quicker to read the rows twice, in segments.
const GOOD_SPAN: usize = 128;
const LEAST_SPAN: usize = 32;
const MERGED_AT_ONCE: usize = 256;
const SUMMARY_WORDS: usize = 4;

/// `Stage` of the kernel.
const WHOLE: u32 = 0;
const MEASURE: u32 = 1;
const FINISH: u32 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: Walk,
    rows: Sides,
    summaries: u64,
    parameters: [u64; 2],
    segments: u64,
    width: Length,
    pitch: u32,
    lanes: u32,
    scale_or_eps: f32,
    centred: u32,
    stage: u32,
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
#[derive(Clone, Copy)]
pub(super) enum Function {
    Softmax {
        scale: f64,
    },
    /// The parameters are the weight and the bias, or 0.
    Norm {
        eps: f64,
        centred: bool,
        parameters: [DevicePtr; 2],
        parameter_dtype: DType,
    },
}

/// Whether bricks take these rows, which `rows.hip` would need copies of.
#[inline]
pub(super) fn is_quicker(x: &Operand, y: &Operand) -> bool {
    let width = x.shape().last().copied().unwrap_or(1);
    let crossing = [x, y]
        .into_iter()
        .filter(|it| it.layout().strides().last() != Some(&1))
        .count();
    // Results go back into the image, where a broadcast has one place for several.
    let moves = |(&size, &stride): (&usize, &isize)| size == 1 || stride != 0;
    (crossing == 2 || crossing == 1 && width < LONG_ROW)
        && x.dtype() != DType::F64
        && width > 1
        && x.shape().iter().zip(x.layout().strides()).all(moves)
        && brick::suits(x.layout())
        && brick::suits_output(y.layout())
}

/// A brick with `segment` elements of each row, which lie along `axis`; and its shortest span.
fn brick_of(
    shape: &[usize],
    axis: usize,
    segment: usize,
    operands @ [y, x]: &[brick::Operand; 2],
    room: usize,
) -> (Brick, usize) {
    let mut brick = Brick::new(shape, &x.order);
    brick.extent[axis] = segment;
    let fits = |it: &Brick| it.extent[axis] == segment && it.walk_bytes(operands) <= room;
    let shortest = |it: &Brick| {
        if fits(it) {
            it.span(x).min(it.span(y))
        } else {
            0
        }
    };
    let is_small = |it: &Brick| {
        let lanes = it.len() / segment * segment.div_ceil(EACH).next_power_of_two();
        3 * it.len() * x.size() <= 2 * USUAL_BYTES || lanes < THREADS || shortest(it) < GOOD_SPAN
    };
    let others: Axes = x
        .order
        .iter()
        .copied()
        .filter(|&other| other != axis)
        .collect();
    while is_small(&brick)
        && (brick.grow_shortest(&[(x, 1), (y, 1)], fits) || brick.grow(&others, fits))
    {}
    brick.balance(|it| fits(it) && shortest(it) >= LEAST_SPAN);
    // In place, a brick would read rows that its neighbour has begun to write.
    if brick.is_whole(axis) && x.address != y.address {
        brick.overlap(y, fits);
    }
    let span = shortest(&brick);
    (brick, span)
}

pub(super) fn plan(planner: &mut Planner<'_>, function: Function, x: View, y: View) -> Result<()> {
    let ((x_starts, width, x_step), (y_starts, _, y_step)) =
        (x.layout.split_last_axis(), y.layout.split_last_axis());
    let [x_starts, y_starts] = in_memory_order([x_starts, y_starts])?;
    let (shape, axis) = ([x_starts.shape(), &[width]].concat(), x_starts.rank());
    let operand = |view: &View, starts: &Layout, step| {
        let layout = Layout::new(
            starts.offset(),
            &shape,
            &[starts.strides(), &[step]].concat(),
        )?;
        Result::Ok(brick::Operand::new(view, &layout))
    };
    let operands = [
        operand(&y, &y_starts, y_step)?,
        operand(&x, &x_starts, x_step)?,
    ];
    // Two blocks should fit a compute unit, so that one computes while the other waits for memory.
    let room = (planner.abilities().shared_memory as usize / 2 - 1024).max(brick::MOST_BYTES);
    let even = |most: usize| {
        width
            .div_ceil(width.div_ceil(most))
            .next_multiple_of(16)
            .min(width)
    };
    let attempt = |most| brick_of(&shape, axis, even(most), &operands, room);
    let longer = (width <= EACH * MOST_LANES)
        .then_some(width)
        .into_iter()
        .chain([SEGMENTS[0], SEGMENTS[1]]);
    let good = longer.map(attempt).find(|&(_, span)| span >= LEAST_SPAN);
    let (brick, _) = good.unwrap_or_else(|| attempt(SEGMENTS[2]));

    let (segment, pitches) = (brick.extent[axis], brick.pitches(&operands[1]));
    let (mut walk, bytes) = brick.walk(&operands, 16 / x.dtype.size(), Some(axis));
    let dense = x_starts.to_contiguous();
    let among_rows: Strides =
        std::array::from_fn(|it| dense.strides().get(it).map_or(0, |&stride| stride as i64));
    let along_rows: Strides = std::array::from_fn(|it| (it == axis).into());
    walk.grid = brick.grid(&[
        &operands[0].strides,
        &operands[1].strides,
        &among_rows,
        &along_rows,
    ]);
    let (module, scale_or_eps, centred, parameters) = match function {
        Function::Softmax { scale } => (module(x.dtype, None), scale, false, [0; 2]),
        Function::Norm {
            eps,
            centred,
            parameters,
            parameter_dtype,
        } => (
            module(x.dtype, Some(parameter_dtype)),
            eps,
            centred,
            parameters,
        ),
    };
    let mut arguments = Arguments {
        walk,
        rows: brick.sides(&(0..axis).rev().collect::<Axes>(), &among_rows, &[pitches]),
        summaries: 0,
        parameters,
        segments: brick.count(axis) as u64,
        width: brick.length(&[axis], 1),
        pitch: pitches.along[axis] as u32,
        lanes: segment.div_ceil(EACH).next_power_of_two() as u32,
        scale_or_eps: scale_or_eps as f32,
        centred: centred.into(),
        stage: WHOLE,
    };
    let blocks = walk.grid.bricks as usize;
    let launch = |planner: &mut Planner<'_>, arguments: &Arguments| {
        planner.launch(module, "brick_rows", blocks, THREADS as u32, arguments);
        planner.share_memory(bytes);
        planner.start_early();
    };
    if segment < width {
        let mut merge = MergeArguments {
            from: planner.scratch(DType::F32, &[dense.len(), brick.count(axis), SUMMARY_WORDS])?,
            rows: dense.len() as u64,
            width: width as u64,
            segment_width: segment as u64,
            segments: arguments.segments,
            at_once: MERGED_AT_ONCE as u64,
            centred: centred.into(),
            ..Zeroable::zeroed()
        };
        (arguments.stage, arguments.summaries) = (MEASURE, merge.from);
        launch(planner, &arguments);
        while merge.segments > 1 {
            merge.groups = merge.segments.div_ceil(merge.at_once);
            let waves = (merge.rows * merge.groups) as usize;
            merge.to = planner.scratch(DType::F32, &[waves, SUMMARY_WORDS])?;
            let blocks = (waves * planner.gpu().wave_size as usize).div_ceil(THREADS);
            planner.launch(module, "merge_segments", blocks, THREADS as u32, &merge);
            planner.start_early();
            (merge.from, merge.segments) = (merge.to, merge.groups);
            merge.segment_width *= merge.at_once;
        }
        (arguments.stage, arguments.summaries) = (FINISH, merge.from);
    }
    launch(planner, &arguments);
    Ok(())
}

/// With a dtype for parameters it is a norm's, and otherwise softmax's.
pub(super) fn module(dtype: DType, parameter_dtype: Option<DType>) -> Module {
    FAMILY.module(Parameters {
        dtype,
        parameter_dtype: parameter_dtype.unwrap_or(dtype),
        is_norm: parameter_dtype.is_some(),
    })
}
