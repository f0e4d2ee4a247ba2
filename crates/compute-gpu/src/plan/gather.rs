//! Gather and scatter of rows.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{Gather, Operand, Scatter};
use compute_core::{DType, Result};

use super::elementwise::THREADS;
use super::indices::{self, Indices};
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters {}
}

static FAMILY: Family<Parameters> = Family::new(
    "gather",
    &[indices::SOURCE, include_str!("../../kernels/gather.hip")],
);

/// Up to this many indices, comparing them all is less work than two more launches.
const MOST_COMPARED_INDICES: u64 = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    indices: Indices,
    table: u64,
    rows: u64,
    winners: u64,
    table_stride: i64,
    row_stride: i64,
    count: u64,
    words_per_row: u64,
    word_size: u64,
}

impl Arguments {
    fn new(planner: &mut Planner<'_>, table: View, rows: View, indices: View) -> Result<Self> {
        let stride = |view: View| view.byte_stride(0);
        let row_bytes = (table.layout.shape()[1] * table.dtype.size()) as u64;
        let strides = (stride(table) | stride(rows)) as u64;
        let word_size =
            1 << (table.address() | rows.address() | strides | row_bytes | 16).trailing_zeros();
        Ok(Self {
            indices: Indices::new(planner, indices, table.layout.shape()[0])?,
            table: table.address(),
            rows: rows.address(),
            winners: 0,
            table_stride: stride(table),
            row_stride: stride(rows),
            count: indices.layout.len() as u64,
            words_per_row: row_bytes / word_size,
            word_size,
        })
    }

    fn launch(&self, planner: &mut Planner<'_>, entry: &'static str, threads_per_index: u64) {
        let blocks = (self.count * threads_per_index).div_ceil(THREADS.into());
        planner.launch(module(), entry, blocks as usize, THREADS, self);
        planner.start_early();
    }
}

pub(super) fn supports(op: &Gather) -> bool {
    has_contiguous_rows(op.table(), op.y())
}

pub(super) fn supports_scatter(op: &Scatter) -> bool {
    has_contiguous_rows(op.y(), op.x())
}

fn has_contiguous_rows(table: &Operand, rows: &Operand) -> bool {
    table.layout().strides()[1] == 1 && rows.layout().strides()[1] == 1
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Gather) -> Result<()> {
    let (table, indices) = (planner.input(op.table()), planner.input(op.indices()));
    let arguments = Arguments::new(planner, table, planner.output(op.y()), indices)?;
    arguments.launch(planner, "gather", arguments.words_per_row);
    Ok(())
}

pub(super) fn plan_scatter(planner: &mut Planner<'_>, op: &Scatter) -> Result<()> {
    let (rows, indices) = (planner.input(op.x()), planner.input(op.indices()));
    let mut arguments = Arguments::new(planner, planner.output(op.y()), rows, indices)?;
    if arguments.count > MOST_COMPARED_INDICES {
        arguments.winners = planner.scratch(DType::I64, &op.y().shape()[..1])?;
        arguments.launch(planner, "clear_winners", 1);
        arguments.launch(planner, "elect_winners", 1);
    }
    arguments.launch(planner, "scatter", arguments.words_per_row);
    Ok(())
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 1] {
    [module()]
}

fn module() -> Module {
    FAMILY.module(Parameters {})
}
