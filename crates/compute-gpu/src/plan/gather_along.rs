//! Gather along any axis, and the keys that a scatter sorts.

use bytemuck::{Pod, Zeroable};
use compute_core::op::GatherAlong;
use compute_core::{DType, Result};

use super::elementwise::THREADS;
use super::indices::{self, Indices};
use super::module::{Family, parameters};
use super::nest::{self, Nest};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters {}
}

static FAMILY: Family<Parameters> = Family::new(
    "gather_along",
    &[
        indices::SOURCE,
        nest::SOURCE,
        kernel_files!("first_bad", "gather_along"),
    ],
);

/// Twice what a compute unit can hold. One block reads what they all noted.
const BLOCKS_PER_UNIT: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    indices: Indices,
    nest: Nest<3>,
    y: u64,
    table: u64,
    first_bad: u64,
    table_stride: i64,
    blocks: u64,
    word_size: u64,
}

/// The `first_bad` of a kernel that loops over this many blocks: how many of them to launch, and
/// memory for their notes.
pub(super) fn notes_for(planner: &mut Planner<'_>, blocks: usize) -> Result<(usize, u64)> {
    let most = planner.gpu().compute_units as usize * BLOCKS_PER_UNIT;
    let blocks = blocks.min(most).min(planner.most_blocks(THREADS));
    Ok((blocks, planner.scratch(DType::I64, &[blocks])?))
}

impl Arguments {
    fn launch(mut self, planner: &mut Planner<'_>, entry: &'static str) -> Result<()> {
        let blocks;
        (blocks, self.first_bad) = notes_for(
            planner,
            (self.nest.steps as usize).div_ceil(THREADS as usize),
        )?;
        planner.launch(module(), entry, blocks, THREADS, &self);
        planner.start_early();
        self.report(planner, (blocks, self.first_bad));
        Ok(())
    }

    fn report(mut self, planner: &mut Planner<'_>, (blocks, notes): (usize, u64)) {
        (self.blocks, self.first_bad) = (blocks as u64, notes);
        planner.launch(module(), "report_first_bad", 1, THREADS, &self);
        planner.start_early();
    }
}

/// Reports the first bad one of `indices`, which `described` describes, from another kernel's notes.
pub(super) fn report(
    planner: &mut Planner<'_>,
    described: Indices,
    indices: View,
    notes: (usize, u64),
) {
    let arguments = Arguments {
        indices: described,
        nest: Nest::new([*indices.layout; 3], [indices.dtype.size(); 3]),
        ..Zeroable::zeroed()
    };
    arguments.report(planner, notes);
}

pub(super) fn supports(op: &GatherAlong) -> bool {
    super::copy::SIZES.contains(&op.y().dtype().size())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &GatherAlong) -> Result<()> {
    let (table, indices, y) = (
        planner.input(op.table()),
        planner.input(op.indices()),
        planner.output(op.y()),
    );
    let (axis, size) = (op.axis(), y.dtype.size());
    let firsts = table
        .layout
        .narrow(axis, 0, 1)?
        .broadcast_to(y.layout.shape())?;
    let nest = Nest::new(
        [*y.layout, firsts, *indices.layout],
        [size, size, indices.dtype.size()],
    );
    let table_stride = table.byte_stride(axis);
    let word_size = nest.widest_word(
        size,
        [y.address() as i64, table.address() as i64, table_stride],
    );
    let len = table.layout.shape()[axis];
    let arguments = Arguments {
        indices: Indices::new(planner, indices, len)?.sparing(op.padding().unwrap_or(0)),
        nest: nest.in_steps_of(word_size / size),
        y: y.address(),
        table: table.address(),
        table_stride,
        word_size: word_size as u64,
        ..Zeroable::zeroed()
    };
    arguments.launch(planner, "gather_along")
}

/// Checks `indices`, which `described` describes, and writes each to `keys`.
pub(super) fn make_keys(
    planner: &mut Planner<'_>,
    described: Indices,
    indices: View,
    keys: View,
) -> Result<()> {
    let layouts = [*keys.layout, *keys.layout, *indices.layout];
    let arguments = Arguments {
        indices: described,
        nest: Nest::new(layouts, [keys.dtype.size(), 0, indices.dtype.size()]),
        y: keys.address(),
        ..Zeroable::zeroed()
    };
    arguments.launch(planner, "make_keys")
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 1] {
    [module()]
}

fn module() -> Module {
    FAMILY.module(Parameters {})
}
