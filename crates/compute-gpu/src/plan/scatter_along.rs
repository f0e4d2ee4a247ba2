//! Scatter and scatter-add along any axis, in the words of `scatter_along.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{ScatterAlong, Sort};
use compute_core::{DType, Layout, Result, TensorSpec};

use super::elementwise::THREADS;
use super::indices::{self, Indices};
use super::module::{Family, NUMBER, number_of, parameters};
use super::nest::{self, Nest};
use super::planner::View;
use super::{Module, Planner, gather_along, scatter_cells, sort};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "scatter_along",
    &[
        NUMBER,
        indices::SOURCE,
        nest::SOURCE,
        include_str!("../../kernels/scatter_along.hip"),
    ],
);

const RADIX: usize = 32;
const MAX_LEVELS: usize = 7;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    lists: Nest<2>,
    columns: Nest<2>,
    x: u64,
    y: u64,
    keys: u64,
    positions: u64,
    sums: [u64; MAX_LEVELS],
    x_stride: i64,
    y_stride: i64,
    slots: u32,
    places: u32,
    word_size: u32,
    level: u32,
}

pub(super) fn supports(op: &ScatterAlong) -> bool {
    op.x().shape()[op.axis()].max(op.y().shape()[op.axis()]) <= Sort::MAX_LEN
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &ScatterAlong) -> Result<()> {
    if let Some(tables) = scatter_cells::Tables::of(op) {
        return tables.plan(planner, op);
    }
    let (x, indices, y) = (
        planner.input(op.x()),
        planner.input(op.indices()),
        planner.output(op.y()),
    );
    let (axis, size) = (op.axis(), x.dtype.size());
    let is_column = |other| other != axis && indices.layout.strides()[other] == 0;
    let nest = |keeps: &dyn Fn(usize) -> bool| -> Result<_> {
        Ok(Nest::new(
            [only(x.layout, keeps)?, only(y.layout, keeps)?],
            [size; 2],
        ))
    };
    let (lists, columns) = (
        nest(&|other| other != axis && !is_column(other))?,
        nest(&is_column)?,
    );
    let distinct = only(indices.layout, &|other| !is_column(other))?;
    let [keys, positions] = sort_lists(
        planner,
        op,
        View {
            layout: &distinct,
            ..indices
        },
    )?;

    let addends = [x, y].into_iter().flat_map(|view| {
        let outside_columns = (0..view.layout.rank()).filter(|&other| !is_column(other));
        outside_columns
            .map(move |other| view.byte_stride(other))
            .chain([view.address() as i64])
    });
    let word_size = match columns.widest_word(size, addends) {
        ..16 if op.adds() => size,
        widest => widest,
    };
    let slots = x.layout.shape()[axis];
    let mut arguments = Arguments {
        lists,
        columns: columns.in_steps_of(word_size / size),
        x: x.address(),
        y: y.address(),
        keys,
        positions,
        x_stride: x.byte_stride(axis),
        y_stride: y.byte_stride(axis),
        slots: slots as u32,
        places: y.layout.shape()[axis] as u32,
        word_size: word_size as u32,
        ..Zeroable::zeroed()
    };
    // Only sums depend on the dtype.
    let module = module(if op.adds() { x.dtype } else { DType::F32 });
    let fibres = x.layout.len() / slots;
    let launch = |planner: &mut Planner<'_>, entry, spans: usize, arguments: &Arguments| {
        let blocks = (fibres * spans * size / word_size).div_ceil(THREADS as usize);
        planner.launch(module, entry, blocks, THREADS, arguments);
        planner.start_early();
    };
    if !op.adds() {
        launch(planner, "write_last_of_runs", slots, &arguments);
        return Ok(());
    }
    for level in 1..=slots.ilog(RADIX) {
        let spans = slots / RADIX.pow(level);
        arguments.sums[level as usize - 1] =
            planner.scratch(number_of(x.dtype), &[fibres * spans])?;
        arguments.level = level;
        launch(planner, "add_spans", spans, &arguments);
    }
    launch(planner, "add_runs", slots, &arguments);
    Ok(())
}

/// The elements at index 0 of every axis that is not kept.
fn only(layout: &Layout, keeps: &dyn Fn(usize) -> bool) -> Result<Layout> {
    let mut dropped = (0..layout.rank()).filter(|&axis| !keeps(axis));
    dropped.try_fold(*layout, |layout, axis| layout.narrow(axis, 0, 1))
}

/// The addresses of the sorted keys and of their positions.
fn sort_lists(planner: &mut Planner<'_>, op: &ScatterAlong, indices: View) -> Result<[u64; 2]> {
    let (axis, shape) = (op.axis(), indices.layout.shape());
    let lists = TensorSpec::contiguous(
        DType::U32,
        &[indices.layout.len() / shape[axis], shape[axis]],
    )?;
    let [keys, sorted, positions] =
        [(); 3].map(|()| planner.scratch_view(DType::U32, lists.layout()));
    let (keys, sorted, positions) = (keys?, sorted?, positions?);

    // The same memory, in the shape of the indices.
    let (mut strides, mut stride) = (vec![1; shape.len()], shape[axis] as isize);
    for other in (0..shape.len()).rev().filter(|&other| other != axis) {
        (strides[other], stride) = (stride, stride * shape[other] as isize);
    }
    let layout = &Layout::new(0, shape, &strides)?;
    let described =
        Indices::new(planner, indices, op.y().shape()[axis])?.sparing(op.padding().unwrap_or(0));
    gather_along::make_keys(planner, described, indices, View { layout, ..keys })?;
    sort::sort(
        planner,
        &Sort::new(1, lists, lists, lists)?,
        [keys, sorted, positions],
    )?;
    Ok([sorted.address(), positions.address()])
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    let in_cells = [DType::BF16, DType::F32].map(scatter_cells::module);
    [DType::BF16, DType::F32, DType::I32]
        .map(module)
        .into_iter()
        .chain(in_cells)
}
