//! Reductions in the words of `reduce_bricks.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Layout, MAX_RANK, Result};

use super::brick::{self, Axes, Brick, Grid, Image, Length, Operand, Sides, Strides, THREADS};
use super::divisor::Divisor;
use super::module::{Family, NUMBER, parameters};
use super::planner::View;
use super::reduce::{PARTIAL_SIZE, Results};
use super::{Module, Planner};
use crate::driver::DevicePtr;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "reduce_bricks",
    &[
        NUMBER,
        kernel_files!("shifted"),
        brick::SOURCE,
        kernel_files!("partial", "reduce_bricks"),
    ],
);

/// In bytes, a row from which on `reduce.hip` is as quick.
const LONG_ROW: usize = 16 << 10;
const USUAL_BYTES: usize = 32 << 10;
/// The spans of `x` and `y` that a brick grows to before it takes more terms.
const SPAN_OF_X: usize = 256;
const SPAN_OF_Y: usize = 32;
/// With more terms than this for each result, the order in which those are written does not matter.
const FEW_TERMS: usize = 64;
const BLOCKS_PER_UNIT: usize = 8;
/// A thread adds their results one after another, so more would make its error grow.
const MOST_SEGMENT_BRICKS: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    grid: Grid,
    x: Image,
    own_results: Sides,
    lines: Sides,
    results: Results,
    partials: u64,
    width: Length,
    pitch: u32,
    sets: Divisor,
    set_bricks: u32,
    segment_bricks: u32,
    blocks: u32,
    side_bits: u32,
    line_bits: u32,
}

/// `starts` says where the `terms` of each result are, in `x`.
pub(super) fn is_quicker(x: &View, starts: &Layout, terms: &Layout) -> bool {
    let (_, width, step) = terms.split_last_axis();
    let has_long_rows = step == 1 && (width * x.dtype.size() >= LONG_ROW || starts.len() == 1);
    terms.len() > 1 && !has_long_rows && brick::suits(x.layout) && x.is_padded()
}

fn shape_brick(
    brick: &mut Brick,
    [x, y]: [&Operand; 2],
    [kept, reduced]: [&[usize]; 2],
    terms: usize,
) {
    let fits = |brick: &Brick| {
        let is_whole = reduced.iter().all(|&axis| brick.is_whole(axis));
        brick::after_tables(0) + brick.pitches(x).bytes <= brick::MOST_BYTES
            && (is_whole || brick.volume(kept) <= THREADS)
    };
    let is_small = |brick: &Brick| 3 * brick.len() * x.size() <= 2 * USUAL_BYTES;
    while terms <= FEW_TERMS && brick.grow(reduced, fits) {}
    while terms <= FEW_TERMS
        && brick.span(y) < SPAN_OF_Y
        && is_small(brick)
        && brick.grow(&y.order, fits)
    {}
    while brick.span(x) < SPAN_OF_X && brick.grow(&x.order, fits) {}
    let others = if terms <= FEW_TERMS {
        &[(x, 1), (y, terms)][..]
    } else {
        &[(x, 1)]
    };
    while is_small(brick) && (brick.grow(reduced, fits) || brick.grow_shortest(others, fits)) {}
    brick.balance(fits);
}

/// Gives the partial results, and how many there are for each of `starts`. With one, there is no
/// more to do.
pub(super) fn launch(
    planner: &mut Planner<'_>,
    results: Results,
    [x, y]: [&View; 2],
    [starts, of_y]: [&Layout; 2],
    terms: &Layout,
) -> Result<(DevicePtr, usize)> {
    let (shape, strides) = (
        [starts.shape(), terms.shape()].concat(),
        [starts.strides(), terms.strides()].concat(),
    );
    let (module, size) = (module(x.dtype), y.dtype.size() as i64);
    let (x, y) = (
        Operand::new(x, &Layout::new(x.layout.offset(), &shape, &strides)?),
        Operand::new(y, of_y),
    );
    let from_finest = |axes: std::ops::Range<usize>| {
        let mut axes: Axes = axes.collect();
        axes.sort_by_key(|&axis| strides[axis].abs());
        axes
    };
    let (kept, reduced) = (
        from_finest(0..starts.rank()),
        from_finest(starts.rank()..shape.len()),
    );
    let mut brick = Brick::new(&shape, &[&reduced[..], &kept].concat());
    shape_brick(&mut brick, [&x, &y], [&kept, &reduced], terms.len());

    let [sets, set_bricks] = [&kept, &reduced].map(|axes| {
        axes.iter()
            .map(|&axis| brick.count(axis))
            .product::<usize>()
    });
    let wanted_segments = (planner.gpu().compute_units as usize * BLOCKS_PER_UNIT / sets).max(1);
    let segment_bricks = set_bricks
        .div_ceil(wanted_segments)
        .min(MOST_SEGMENT_BRICKS);
    let segments = set_bricks.div_ceil(segment_bricks);
    let (mut among_results, mut partials) = (y.strides.map(|stride| stride / size), 0);
    if segments > 1 {
        partials = planner
            .resources
            .scratch(starts.len() * segments * PARTIAL_SIZE)?
            .address;
        for (stride, &dense) in among_results
            .iter_mut()
            .zip(starts.to_contiguous().strides())
        {
            *stride = dense as i64 * segments as i64;
        }
    }

    let pitches = brick.pitches(&x);
    let by_threads = if terms.len() <= FEW_TERMS {
        &y.order
    } else {
        &kept
    };
    let line = reduced
        .iter()
        .copied()
        .min_by_key(|&axis| std::cmp::Reverse(brick.extent[axis]));
    let line = line.expect("there are several terms");
    let others: Axes = reduced
        .iter()
        .copied()
        .filter(|&axis| axis != line)
        .collect();
    let side_by_side = brick.volume(&kept).next_power_of_two().min(THREADS);
    let next_thread = by_threads.iter().find(|&&axis| brick.extent[axis] > 1);
    let among_terms: Strides = std::array::from_fn(|axis| (axis == line).into());
    let blocks = sets * segments;
    let arguments = Arguments {
        grid: brick.grid(&[&x.strides, &among_results, &among_terms]),
        x: brick.image(
            &x,
            &pitches,
            brick::after_tables(0),
            next_thread.map_or(0, |&axis| pitches.along[axis]),
        ),
        own_results: brick.sides(by_threads, &among_results, &[pitches]),
        lines: brick.sides(&others, &[0; MAX_RANK], &[pitches]),
        results,
        partials,
        width: brick.length(&[line], 1),
        pitch: pitches.along[line] as u32,
        sets: Divisor::new(sets),
        set_bricks: set_bricks as u32,
        segment_bricks: segment_bricks as u32,
        blocks: blocks as u32,
        side_bits: side_by_side.ilog2(),
        line_bits: (THREADS / side_by_side)
            .ilog2()
            .saturating_sub(brick.volume(&others).ilog2()),
    };
    planner.launch(module, "reduce_bricks", blocks, THREADS as u32, &arguments);
    planner.share_memory(
        (brick::after_tables(0) + pitches.bytes)
            .max(arguments.x.start as usize + THREADS * PARTIAL_SIZE),
    );
    planner.start_early();
    Ok((partials, segments))
}

pub(super) fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}
