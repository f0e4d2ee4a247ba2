//! Strided copy and fill.

use bytemuck::{Pod, Zeroable};
use compute_core::op::{Fill, StridedCopy};
use compute_core::{Result, Scalar};

use super::elementwise::{self, THREADS, Walk};
use super::module::{Family, parameters};
use super::planner::View;
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { size: usize, chunks: u32 }
}

static FAMILY: Family<Parameters> = Family::new(
    "copy",
    &[
        elementwise::SHIFTED,
        elementwise::SOURCE,
        include_str!("../../kernels/copy.hip"),
    ],
);

/// Those of the elements that the kernels can move.
pub(super) const SIZES: [usize; 4] = [1, 2, 4, 8];

const IN_FLIGHT: u32 = 2;
const TILE: u64 = 64;
/// With a shorter side than this, most of a tile's threads would idle.
const LEAST_TILED_SIDE: u64 = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct FillArguments {
    walk: Walk<1>,
    pattern: [u8; 8],
}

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
    let walk = Walk::new([&to, &from], 16 / size)?;
    match as_tiles(walk) {
        Some(tiles) => planner.launch(
            module(size),
            "transpose",
            tiles.chunks as usize,
            THREADS,
            &tiles,
        ),
        None => walk.launch(planner, (module(size), "copy"), IN_FLIGHT, &walk),
    }
    Ok(())
}

/// The walk by tiles, if the source runs through memory along another axis than the target.
fn as_tiles(mut walk: Walk<2>) -> Option<Walk<2>> {
    let (mut size, mut operand) = (walk.size, walk.operand);
    let axis = operand[1].stride.iter().position(|&stride| stride == 1)?;
    if operand[1].step.abs() <= 1 || size[axis].min(walk.width) < LEAST_TILED_SIDE {
        return None;
    }
    size.swap(0, axis);
    operand
        .iter_mut()
        .for_each(|operand| operand.stride.swap(0, axis));
    let matrices: u64 = size[1..walk.outer_axes as usize].iter().product();
    walk.chunks_per_row = walk.width.div_ceil(TILE);
    walk.chunks = walk.chunks_per_row * size[0].div_ceil(TILE) * matrices;
    Some(Walk {
        size,
        operand,
        ..walk
    })
}

pub(super) fn fill(planner: &mut Planner<'_>, value: Scalar, y: View) -> Result<()> {
    let (size, element) = (y.dtype.size(), value.to_bytes(y.dtype));
    let walk = Walk::new([&y], 16 / size)?;
    let pattern = std::array::from_fn(|byte| element[byte % size]);
    walk.launch(
        planner,
        (module(size), "fill"),
        IN_FLIGHT,
        &FillArguments { walk, pattern },
    );
    Ok(())
}

fn module(size: usize) -> Module {
    FAMILY.module(Parameters {
        size,
        chunks: IN_FLIGHT,
    })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    SIZES.into_iter().map(module)
}
