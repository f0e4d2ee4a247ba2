//! Attention. The queries of all the heads that share a KV head are the *rows* of one matrix, which
//! is cut into *blocks*. A task takes one block through its keys, a tile at a time. Where there are
//! few blocks, as in decoding, their keys are cut into *parts*, whose results are merged in order.
//! No cut depends on the number of threads, so no result does.

mod block;
mod double;
mod kernel;
mod running;
mod tensors;

use std::sync::{Mutex, PoisonError};

use compute_core::op::Attention;
use compute_core::{DType, Result};

use crate::dtypes::{is_float, share, suits};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::Call;
use block::{Block, TILE_KEYS};
use tensors::Tensors;

/// Keys are cut until there are this many tasks: enough for the cores of most machines.
const WANTED_TASKS: usize = 64;
/// The rows that all parts may keep until they are merged: 2 MiB at most.
const MOST_KEPT_ROWS: usize = 1920;
/// A shorter part would spend a good share of its time on being set up and merged.
const LEAST_PART_KEYS: usize = 2 * TILE_KEYS;
/// Roughly the time for one multiplication. Fetching an element costs as much as `FETCH_ROWS` rows.
const NANOS: f32 = 0.03;
const FETCH_ROWS: usize = 4;

pub(super) fn supports(op: &Attention) -> bool {
    share(is_float, [op.q(), op.k(), op.v(), op.y()]) && suits(op.mask(), op.q())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Attention, call: &mut Call<'a>) -> Result<()> {
    let tensors = Tensors::new(isa, op, call)?;
    let lengths = (0..op.batch()).map(|sequence| tensors.length(sequence));
    let (mut most_keys, mut all_keys, mut first_bad) = (0, 0, None);
    for length in lengths {
        match length? {
            Ok(length) => {
                let keys = length - op.visible_keys(0, length).start;
                (most_keys, all_keys) = (keys.max(most_keys), all_keys + keys);
            }
            Err(bad) => first_bad = first_bad.or(Some(bad)),
        }
    }
    let rows = op.group() * op.queries();
    let per_key = op.kv_heads() * (rows + FETCH_ROWS) * (op.head_size() + op.value_size());
    let threads = parallel::threads_for((all_keys + op.batch()) as f32 * per_key as f32 * NANOS);

    let (blocks, block_rows) = (Block::count(op), rows.min(Block::ROWS));
    let tasks = WANTED_TASKS.min(MOST_KEPT_ROWS / block_rows);
    let parts = (tasks / blocks).min(most_keys / LEAST_PART_KEYS);
    let state_len = block_rows * running::stride(op.value_size());
    if op.q().dtype() == DType::F64 {
        parallel::each_index(blocks, threads, &|index| {
            // SAFETY: no other task has this block.
            unsafe { double::attend(&Block::new(&tensors, index)?) }
        })?;
    } else if parts <= 1 {
        parallel::each_index(blocks, threads, &|index| {
            let (block, mut state) = (Block::new(&tensors, index)?, Scratch::new(state_len)?);
            block.attend(block.keys(), &mut state)?;
            // SAFETY: no other task has this block.
            unsafe { block.finish(&state) }
        })?;
    } else {
        in_parts(&tensors, parts, state_len, threads)?;
    }
    first_bad.map_or(Ok(()), |bad| Err(bad.report()))
}

fn in_parts(tensors: &Tensors<'_>, parts: usize, state_len: usize, threads: usize) -> Result<()> {
    let blocks = Block::count(tensors.op);
    let mut states = Scratch::new(blocks * parts * state_len)?;
    let lent: Vec<_> = states.chunks_mut(state_len).map(Mutex::new).collect();
    parallel::each_index(lent.len(), threads, &|index| {
        let block = Block::new(tensors, index / parts)?;
        let keys = block.keys();
        let boundary = |part: usize| keys.start + keys.len() * part / parts;
        let mut state = lent[index].lock().unwrap_or_else(PoisonError::into_inner);
        block.attend(
            boundary(index % parts)..boundary(index % parts + 1),
            &mut state,
        )
    })?;
    for (index, states) in states.chunks_mut(parts * state_len).enumerate() {
        let block = Block::new(tensors, index)?;
        let (first, later) = states.split_at_mut(state_len);
        for later in later.chunks(state_len) {
            running::merge(
                tensors.isa,
                first,
                later,
                block.state_stride(),
                block.rows.len(),
            );
        }
        // SAFETY: the tasks are over.
        unsafe { block.finish(first) }?;
    }
    Ok(())
}
