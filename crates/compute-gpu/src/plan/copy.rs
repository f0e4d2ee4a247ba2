//! Strided copy and fill.

use compute_core::op::{Fill, StridedCopy};
use compute_core::{Result, Scalar};

use super::elementwise::{self, Arguments, Kernel, Walk};
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { size: usize, bricks: bool, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "copy",
    &[elementwise::SOURCE, include_str!("../../kernels/copy.hip")],
);

/// Those of the elements that the kernels can move.
pub(super) const SIZES: [usize; 4] = [1, 2, 4, 8];

const IN_FLIGHT: u32 = 2;

pub(super) fn supports(op: &StridedCopy) -> bool {
    SIZES.contains(&op.y().dtype().size())
}

pub(super) fn supports_fill(op: &Fill) -> bool {
    SIZES.contains(&op.y().dtype().size())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &StridedCopy) -> Result<()> {
    copy(planner, planner.input(op.x()), planner.output(op.y()))
}

pub(super) fn plan_fill(planner: &mut Planner<'_>, op: &Fill) -> Result<()> {
    fill(planner, op.value(), planner.output(op.y()))
}

pub(super) fn copy(planner: &mut Planner<'_>, from: View, to: View) -> Result<()> {
    let size = to.dtype.size();
    let kernel = Kernel {
        module: |bricks| module(size, bricks),
        entry: "copy",
        chunk: 16 / size,
        in_flight: IN_FLIGHT,
    };
    kernel.launch(planner, [&to, &from], ())
}

pub(super) fn fill(planner: &mut Planner<'_>, value: Scalar, y: View) -> Result<()> {
    let (size, element) = (y.dtype.size(), value.to_bytes(y.dtype));
    let walk = Walk::new([&y], 16 / size)?;
    let pattern: [u8; 8] = std::array::from_fn(|byte| element[byte % size]);
    walk.launch(
        planner,
        (module(size, false), "fill"),
        IN_FLIGHT,
        &Arguments(walk, pattern),
    );
    Ok(())
}

fn module(size: usize, bricks: bool) -> Module {
    FAMILY.module(Parameters {
        size,
        bricks,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    SIZES
        .into_iter()
        .map(|size| module(size, false))
        .chain([module(2, true)])
}
