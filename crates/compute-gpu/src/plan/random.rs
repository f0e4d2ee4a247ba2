use bytemuck::{Pod, Zeroable};
use compute_core::op::{Distribution, Random};
use compute_core::{DType, Result};

use super::elementwise::THREADS;
use super::module::{Family, parameters};
use super::{Module, Planner};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> =
    Family::new("random", &[include_str!("../../kernels/random.hip")]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    y: u64,
    states: [u64; 2],
    count: u64,
    seed: u64,
    first_block: u64,
    normal: u64,
    /// The shift and scale of a value, then its least and greatest.
    transform: [f64; 4],
}

fn transform(op: &Random) -> Option<[f64; 4]> {
    match op.distribution() {
        Distribution::Normal { mean, deviation } => {
            Some([mean, deviation, f64::NEG_INFINITY, f64::INFINITY])
        }
        _ => op
            .uniform_range()
            .map(|range| [range.low, range.span, range.least, range.greatest]),
    }
}

pub(super) fn supports(op: &Random) -> bool {
    op.y().layout().is_contiguous() && transform(op).is_some()
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Random) -> Result<()> {
    launch(planner, op, [0; 2])
}

/// `states` are the addresses of a draw's `state` and `next_state`, or 0 for the op's own seed.
pub(super) fn launch(planner: &mut Planner<'_>, op: &Random, states: [u64; 2]) -> Result<()> {
    let y = planner.output(op.y());
    let arguments = Arguments {
        y: y.address(),
        states,
        count: y.layout.len() as u64,
        seed: op.seed(),
        first_block: op.first_block(),
        normal: op.uniform_range().is_none().into(),
        transform: transform(op).ok_or_else(|| planner.unsupported(op.distribution()))?,
    };
    let blocks = op.blocks().div_ceil(THREADS.into()) as usize;
    planner.launch(module(y.dtype), "draw", blocks, THREADS, &arguments);
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> + use<> {
    DType::FLOATS.iter().copied().map(module)
}
