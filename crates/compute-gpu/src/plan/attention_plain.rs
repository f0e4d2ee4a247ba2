//! Attention with one wave for each query: right on any layout, and fast on none.

use bytemuck::{Pod, Zeroable};
use compute_core::op::Attention;
use compute_core::{DType, Result};

use super::elementwise::THREADS;
use super::heads::{self, Heads};
use super::indices::{self, Indices};
use super::module::{Family, Module, parameters};
use super::planner::{Planner, View};
use crate::abilities::Abilities;

parameters! {
    struct Parameters { dtype: DType }
}

static FAMILY: Family<Parameters> = Family::new(
    "attention_plain",
    &[
        indices::SOURCE,
        heads::SOURCE,
        include_str!("../../kernels/attention_plain.hip"),
    ],
);

const DTYPES: [DType; 3] = [DType::F16, DType::BF16, DType::F32];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Arguments {
    q_k_v_y: [Heads; 4],
    mask: Heads,
    lengths: Indices,
    batch: u64,
    heads: u64,
    group: u64,
    queries: u64,
    window: u64,
    size: u32,
    value_size: u32,
    causal: u32,
    mask_is_f32: u32,
    scale: f32,
    softcap: f32,
}

pub(super) fn supports(op: &Attention) -> bool {
    DTYPES.contains(&op.q().dtype())
}

pub(super) fn plan(planner: &mut Planner<'_>, op: &Attention) -> Result<()> {
    let heads = |view: View| Heads::new(view, view.dtype.size());
    let [q, k, v] = [op.q(), op.k(), op.v()].map(|it| planner.input(it));
    let mask = op.mask().map(|mask| planner.input(mask));
    let lengths = match op.lengths() {
        Some(lengths) => Indices::new(planner, planner.input(lengths), op.keys())?,
        None => Indices::zeroed(),
    };
    let arguments = Arguments {
        q_k_v_y: [q, k, v, planner.output(op.y())].map(heads),
        mask: mask.map_or(Heads::zeroed(), heads),
        lengths: lengths.sparing(op.keys() as i64),
        batch: op.batch() as u64,
        heads: op.heads() as u64,
        group: op.group() as u64,
        queries: op.queries() as u64,
        window: op.window().unwrap_or(usize::MAX) as u64,
        size: op.head_size() as u32,
        value_size: op.value_size() as u32,
        causal: op.causal().into(),
        mask_is_f32: mask.is_some_and(|mask| mask.dtype == DType::F32).into(),
        scale: op.scale() as f32,
        softcap: op.softcap().unwrap_or(0.0) as f32,
    };
    let rows = op.batch() * op.heads() * op.queries();
    let blocks = rows.div_ceil((THREADS / planner.gpu().wave_size) as usize);
    planner.launch(
        module(q.dtype),
        "attention_plain",
        blocks,
        THREADS,
        &arguments,
    );
    planner.start_early();
    Ok(())
}

fn module(dtype: DType) -> Module {
    FAMILY.module(Parameters { dtype })
}

pub(super) fn sample_modules(_: &Abilities) -> impl Iterator<Item = Module> {
    DTYPES.into_iter().map(module)
}
