//! Scatter-add into a short axis, in the words of `scatter_cells.hip`.

use bytemuck::{Pod, Zeroable};
use compute_core::op::ScatterAlong;
use compute_core::{DType, Result};

use super::indices::{self, Indices};
use super::module::{Family, parameters};
use super::nest::{self, Nest};
use super::{Module, Planner, gather_along};

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "scatter_cells",
    &[
        indices::SOURCE,
        nest::SOURCE,
        kernel_files!("first_bad", "scatter_cells"),
    ],
);

const THREADS: usize = 256;
/// A thread's terms in one round.
const EACH: usize = 8;
const CELL_BYTES: usize = 16;
const MOST_CELLS: usize = 2048;
/// Each range of places reads all the terms. Past this many, sorting them is quicker.
const MOST_RANGES: usize = 8;
/// Threads that lie across fibres read at least this many neighbouring elements.
const LEAST_SIDE_BY_SIDE: usize = 16;
const BLOCKS_PER_UNIT: usize = 4;
/// The threads that add up one cell's segments.
const SHARERS: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    indices: Indices,
    fibres: Nest<3>,
    x: u64,
    y: u64,
    partial: u64,
    first_bad: u64,
    strides: [i64; 3],
    tables: u64,
    blocks: u64,
    inner_fibres: u64,
    slots: u32,
    segments: u32,
    segment_slots: u32,
    range: u32,
    ranges: u32,
    table_fibres: u32,
    threads_along_fibres: u32,
    padding: u32,
}

/// How the cells are dealt out to blocks.
pub(super) struct Tables {
    ranges: usize,
    fibres: usize,
    threads_along_fibres: bool,
}

impl Tables {
    /// `None` where sorting the indices is quicker, or the terms are not floats that f32 holds.
    pub(super) fn of(op: &ScatterAlong) -> Option<Self> {
        let (x, axis) = (op.x().layout(), op.axis());
        let (slots, places) = (x.shape()[axis], op.y().shape()[axis]);
        let is_finer =
            |(&size, stride): (&usize, &isize)| size > 1 && stride.abs() < x.strides()[axis].abs();
        let threads_along_fibres = !x.shape().iter().zip(x.strides()).any(is_finer);
        let (ranges, all) = (
            places.div_ceil(MOST_CELLS),
            (x.len() / slots).next_power_of_two(),
        );
        let (least, wanted) = match threads_along_fibres {
            true => (1, THREADS / slots.div_ceil(EACH).next_power_of_two()),
            false => (LEAST_SIDE_BY_SIDE.min(all), 2 * LEAST_SIDE_BY_SIDE),
        };
        let room = 1 << (MOST_CELLS / places).max(1).ilog2();
        let fibres = wanted.min(all).min(room).max(1);
        let is_quicker = ranges <= MOST_RANGES && fibres >= least && places <= 4 * slots;
        let is_float = matches!(op.x().dtype(), DType::F16 | DType::BF16 | DType::F32);
        (op.adds() && is_float && is_quicker).then_some(Self {
            ranges,
            fibres,
            threads_along_fibres,
        })
    }

    pub(super) fn plan(self, planner: &mut Planner<'_>, op: &ScatterAlong) -> Result<()> {
        let (axis, y) = (op.axis(), planner.output(op.y()));
        let [x, indices] = [op.x(), op.indices()].map(|input| planner.input(input));
        let (slots, places) = (x.layout.shape()[axis], y.layout.shape()[axis]);
        let range = places.div_ceil(self.ranges);
        let tables = (x.layout.len() / slots).div_ceil(self.fibres) * self.ranges;
        let wanted_blocks = planner.gpu().compute_units as usize * BLOCKS_PER_UNIT;
        let segment_slots = slots
            .div_ceil((wanted_blocks / tables).max(1))
            .next_multiple_of(THREADS / self.fibres * EACH);
        let (segments, cells) = (slots.div_ceil(segment_slots), range * self.fibres);

        let views = [x, y, indices];
        let [of_x, of_y, of_indices] = views.map(|view| view.layout.narrow(axis, 0, 1));
        let notes = gather_along::notes_for(planner, tables * segments)?;
        let arguments = Arguments {
            indices: Indices::new(planner, indices, places)?.sparing(op.padding().unwrap_or(0)),
            fibres: Nest::new(
                [of_x?, of_y?, of_indices?],
                views.map(|view| view.dtype.size()),
            ),
            x: x.address(),
            y: y.address(),
            partial: match segments {
                1 => 0,
                _ => planner.scratch(DType::F32, &[segments, tables, cells])?,
            },
            first_bad: notes.1,
            strides: views.map(|view| view.byte_stride(axis)),
            tables: tables as u64,
            blocks: (tables * segments) as u64,
            inner_fibres: x.layout.shape()[axis + 1..].iter().product::<usize>() as u64,
            slots: slots as u32,
            segments: segments as u32,
            segment_slots: segment_slots as u32,
            range: range as u32,
            ranges: self.ranges as u32,
            table_fibres: self.fibres as u32,
            threads_along_fibres: self.threads_along_fibres.into(),
            padding: 0,
        };
        planner.launch(
            module(x.dtype),
            "add_to_cells",
            notes.0,
            THREADS as u32,
            &arguments,
        );
        planner.share_memory(cells * CELL_BYTES);
        planner.start_early();
        if segments > 1 {
            let blocks = (tables * cells * SHARERS).div_ceil(THREADS);
            planner.launch(
                module(x.dtype),
                "add_segments",
                blocks,
                THREADS as u32,
                &arguments,
            );
            planner.start_early();
        }
        gather_along::report(planner, arguments.indices, indices, notes);
        Ok(())
    }
}

pub(super) fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}
