use bytemuck::{Pod, Zeroable};
use compute_core::op::Sort;
use compute_core::{Layout, Result};

use super::elementwise::in_memory_order;
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { size: usize }
}

static FAMILY: Family<Parameters> = Family::new(
    "sort",
    &[
        include_str!("../../kernels/bitonic.hip"),
        include_str!("../../kernels/sort.hip"),
    ],
);

const THREADS: usize = 256;
/// The entries of one thread, and of one block.
const EACH: usize = 8;
const TILE: usize = THREADS * EACH;
/// As many blocks as a compute unit can hold.
const BLOCKS_PER_UNIT: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strided {
    address: u64,
    step: i64,
    inner: i64,
    outer: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    operands: [Strided; 3],
    from: u64,
    to: u64,
    rows: u64,
    inner_rows: u64,
    blocks: u64,
    flip: u64,
    least_nan: u64,
    width: u32,
    segment: u32,
    segments: u32,
    keep: u32,
    kept_width: u32,
    index_size: u32,
}

/// Where the rows of `x`, `y` and `indices` start, on as few axes as they can share.
fn row_starts(op: &Sort) -> Result<[Layout; 3]> {
    let starts = |operand| Ok::<_, compute_core::Error>(op.rows(operand)?.split_last_axis().0);
    in_memory_order([starts(op.x())?, starts(op.y())?, starts(op.indices())?])
}

pub(super) fn supports(op: &Sort) -> bool {
    row_starts(op).is_ok_and(|[starts, ..]| starts.rank() <= 2)
}

/// One launch, as `sort.hip` describes it.
#[derive(Clone, Copy)]
struct Pass {
    entry: &'static str,
    width: usize,
    segment: usize,
    keep: usize,
    blocks: usize,
}

impl Pass {
    /// The pass over rows of `width` that follows `before`. `spread` blocks fill the card.
    fn new(rows: usize, width: usize, k: usize, spread: usize, before: Option<Self>) -> Self {
        let pass = |entry, segment: usize, per_block: usize, parts: usize| Self {
            entry,
            width,
            segment,
            keep: k.min(segment),
            blocks: (rows * width.div_ceil(segment)).div_ceil(per_block) * parts,
        };
        if k <= THREADS && width > (4 * k).max(TILE / 4) {
            // A launch costs as much as a few tiles, so those are not worth cutting up.
            let tiles = width.div_ceil(TILE);
            let segments = if tiles <= 4 { 1 } else { spread.div_ceil(rows) };
            pass("select_first", tiles.div_ceil(segments) * TILE, 1, 1)
        } else if let Some(before) = before.filter(|_| width > TILE) {
            let segment = 2 * before.keep;
            pass("merge_pairs", segment, 1, k.min(segment).div_ceil(TILE))
        } else {
            let segment = width.next_power_of_two().clamp(EACH, TILE);
            pass("sort_tiles", segment, TILE / segment, 1)
        }
    }

    fn segments(&self) -> usize {
        self.width.div_ceil(self.segment)
    }

    /// The entries that are left of a row.
    fn kept_width(&self) -> usize {
        self.width / self.segment * self.keep + self.keep.min(self.width % self.segment)
    }
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Sort) -> Result<()> {
    let views = [
        planner.input(op.x()),
        planner.output(op.y()),
        planner.output(op.indices()),
    ];
    sort(planner, op, views)
}

/// The views are the operands of `op`, wherever they lie.
pub(super) fn sort(planner: &mut Planner<'_>, op: &Sort, [x, y, indices]: [View; 3]) -> Result<()> {
    let (starts, keys) = (row_starts(op)?, op.keys());
    let strided = |view: View<'_>, starts: &Layout| {
        let mut strides = starts.strides().iter().rev().map(|&stride| stride as i64);
        Strided {
            address: view.address(),
            step: view.layout.strides()[op.axis()] as i64,
            inner: strides.next().unwrap_or(0),
            outer: strides.next().unwrap_or(0),
        }
    };
    let (rows, size) = (starts[0].len(), x.dtype.size());
    let mut arguments = Arguments {
        operands: [
            strided(x, &starts[0]),
            strided(y, &starts[1]),
            strided(indices, &starts[2]),
        ],
        rows: rows as u64,
        inner_rows: starts[0].shape().last().map_or(1, |&size| size as u64),
        flip: keys.flip,
        least_nan: keys.least_nan,
        index_size: indices.dtype.size() as u32,
        ..Zeroable::zeroed()
    };
    let spread = planner.gpu().compute_units as usize * BLOCKS_PER_UNIT;
    let mut pass = Pass::new(rows, x.layout.shape()[op.axis()], op.k(), spread, None);
    // Rows only get shorter, so the passes take turns at two places.
    let mut spare = 0;
    loop {
        let is_last = pass.segments() == 1;
        if !is_last && spare == 0 {
            let bytes = rows * pass.kept_width() * 2 * size.max(4);
            spare = planner.resources.scratch(bytes)?.address;
        }
        arguments = Arguments {
            from: arguments.to,
            to: if is_last { 0 } else { spare },
            blocks: pass.blocks as u64,
            width: pass.width as u32,
            segment: pass.segment as u32,
            segments: pass.segments() as u32,
            keep: pass.keep as u32,
            kept_width: pass.kept_width() as u32,
            ..arguments
        };
        planner.launch(
            module(size),
            pass.entry,
            pass.blocks,
            THREADS as u32,
            &arguments,
        );
        planner.start_early();
        if is_last {
            return Ok(());
        }
        spare = arguments.from;
        pass = Pass::new(rows, pass.kept_width(), op.k(), spread, Some(pass));
    }
}

fn module(size: usize) -> Module {
    FAMILY.module(Parameters { size })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    [1, 2, 4, 8].into_iter().map(module)
}
