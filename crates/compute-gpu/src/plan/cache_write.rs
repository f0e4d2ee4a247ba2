use bytemuck::{Pod, Zeroable};
use compute_core::op::CacheWrite;
use compute_core::{DType, Result};

use super::heads::{self, Heads, HeadsWalk, widest_word};
use super::indices;
use super::module::{Family, Module, parameters};
use super::planner::Planner;
use crate::abilities::Abilities;

parameters! {
    struct Parameters {}
}

static FAMILY: Family<Parameters> = Family::new(
    "cache_write",
    &[
        indices::SOURCE,
        heads::SOURCE,
        include_str!("../../kernels/cache_write.hip"),
    ],
);

/// By the logarithm of their word's size.
const ENTRIES: [&str; 5] = ["write_1", "write_2", "write_4", "write_8", "write_16"];
/// Up to this many tokens of a sequence, comparing their slots is less work than two more launches.
const MOST_COMPARED_TOKENS: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    walk: HeadsWalk,
    x: Heads,
    y: Heads,
    winners: u64,
}

pub(super) fn supports(_: &CacheWrite) -> bool {
    true
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &CacheWrite) -> Result<()> {
    let (x, slots) = (planner.input(op.x()), planner.input(op.slots()));
    let y = planner.output(op.y());
    let [batch, _, capacity, size] = [0, 1, 2, 3].map(|axis| op.y().shape()[axis]);
    let word = widest_word(x).min(widest_word(y));
    let mut walk = HeadsWalk::new(planner, x, size * x.dtype.size() / word, slots, capacity)?;
    walk.indices = walk.indices.sparing(CacheWrite::PADDING);
    let mut arguments = Arguments {
        walk,
        x: Heads::new(x, word),
        y: Heads::new(y, word),
        winners: 0,
    };
    if op.x().shape()[2] > MOST_COMPARED_TOKENS {
        arguments.winners = planner.scratch(DType::I64, &[batch, capacity])?;
        walk.launch(planner, (module(), "clear_winners"), 1, &arguments);
        walk.launch(planner, (module(), "elect_winners"), 1, &arguments);
    }
    let entry = (module(), ENTRIES[word.ilog2() as usize]);
    walk.launch(planner, entry, walk.shares_per_token(), &arguments);
    Ok(())
}

fn module() -> Module {
    FAMILY.module(Parameters {})
}

pub(super) fn sample_modules(_: &Abilities) -> [Module; 1] {
    [module()]
}
