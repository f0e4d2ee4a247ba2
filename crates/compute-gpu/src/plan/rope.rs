use bytemuck::{Pod, Zeroable};
use compute_core::op::Rope;
use compute_core::{DType, Result};

use super::heads::{self, Heads, HeadsWalk, widest_word};
use super::indices;
use super::module::{Family, Module, parameters};
use super::planner::{Planner, View};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "rope",
    &[
        indices::SOURCE,
        heads::SOURCE,
        include_str!("../../kernels/rope.hip"),
    ],
);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Table {
    first: u64,
    strides: [i64; 2],
}

impl Table {
    fn new(view: View) -> Self {
        let bytes = |axis: usize| view.layout.strides()[axis] as i64 * view.dtype.size() as i64;
        Self {
            first: view.address(),
            strides: [bytes(0), bytes(1)],
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: HeadsWalk,
    x: Heads,
    y: Heads,
    cos: Table,
    sin: Table,
    turning_places: u64,
    interleaved: u32,
    tables_are_f32: u32,
}

pub(super) fn supports(_: &Rope) -> bool {
    true
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Rope) -> Result<()> {
    let (cos, sin) = (planner.input(op.cos()), planner.input(op.sin()));
    let (positions, y) = (planner.input(op.positions()), planner.output(op.y()));
    let x = op.x().map_or(y, |x| planner.input(x));
    let (rows, pairs) = (op.cos().shape()[0], op.cos().shape()[1]);

    let per_vector = 16 / y.dtype.size();
    let is_aligned = [x, y, cos, sin].iter().all(|&it| widest_word(it) == 16);
    let (entry, per_word) = if is_aligned && pairs.is_multiple_of(per_vector) {
        ("rope_vectors", per_vector)
    } else {
        ("rope_elements", 1)
    };
    // In place, the elements that pass are where they belong.
    let passing = op.x().map_or(0, |x| x.shape()[3] - 2 * pairs);
    let walk = HeadsWalk::new(planner, y, (pairs + passing) / per_word, positions, rows)?;
    let arguments = Arguments {
        walk,
        x: Heads::new(x, per_word * y.dtype.size()),
        y: Heads::new(y, per_word * y.dtype.size()),
        cos: Table::new(cos),
        sin: Table::new(sin),
        turning_places: (pairs / per_word) as u64,
        interleaved: op.interleaved().into(),
        tables_are_f32: (cos.dtype == DType::F32).into(),
    };
    let entry = (module(y.dtype), entry);
    walk.launch(planner, entry, walk.shares_per_token(), &arguments);
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> {
    DType::FLOATS.iter().copied().map(module)
}
