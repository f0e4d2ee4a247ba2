//! Tensors of `[batch, heads, tokens, size]` with an index for each token, as `heads.hip` walks them.

use bytemuck::{Pod, Zeroable};
use compute_core::Result;

use super::elementwise::THREADS;
use super::indices::Indices;
use super::module::Module;
use super::planner::{Planner, View};

pub(super) const SOURCE: &str = include_str!("../../kernels/heads.hip");

/// As in `heads.hip`.
const HEADS_PER_THREAD: u64 = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Heads {
    first: u64,
    strides: [i64; 4],
}

impl Heads {
    /// `view`, with its last axis counted in words of `word` bytes.
    pub(super) fn new(view: View, word: usize) -> Self {
        let sizes = [
            view.dtype.size(),
            view.dtype.size(),
            view.dtype.size(),
            word,
        ];
        Self {
            first: view.address(),
            strides: std::array::from_fn(|axis| {
                view.layout.strides()[axis] as i64 * sizes[axis] as i64
            }),
        }
    }
}

/// The most bytes, up to 16, in whose aligned words the rows of `view` lie whole.
pub(super) fn widest_word(view: View) -> usize {
    let (starts, width, step) = view.layout.split_last_axis();
    let size = view.dtype.size();
    if step != 1 {
        return size;
    }
    let axes = starts.shape().iter().zip(starts.strides());
    let strides = axes.filter(|(size, _)| **size > 1);
    let elements = strides.fold(width, |all, (_, stride)| all | stride.unsigned_abs());
    1 << (view.address() as usize | (elements * size) | 16).trailing_zeros()
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct HeadsWalk {
    pub(super) indices: Indices,
    sequence_stride: i64,
    batch: u64,
    heads: u64,
    tokens: u64,
    places: u64,
}

impl HeadsWalk {
    /// Walks `places` places in each head of `x`. Its `indices` name `rows` rows.
    pub(super) fn new(
        planner: &mut Planner<'_>,
        x: View,
        places: usize,
        indices: View,
        rows: usize,
    ) -> Result<Self> {
        let [batch, heads, tokens] = [0, 1, 2].map(|axis| x.layout.shape()[axis] as u64);
        Ok(Self {
            indices: Indices::new(planner, indices, rows)?,
            sequence_stride: indices.layout.strides()[0] as i64 * indices.dtype.size() as i64,
            batch,
            heads,
            tokens,
            places: places as u64,
        })
    }

    /// The threads that `for_each_share` has work for, for each token.
    pub(super) fn shares_per_token(&self) -> u64 {
        self.heads.div_ceil(HEADS_PER_THREAD) * self.places
    }

    /// Launches `entry`, whose `argument` holds this walk, with `per_token` threads for each token.
    pub(super) fn launch(
        &self,
        planner: &mut Planner<'_>,
        (module, entry): (Module, &'static str),
        per_token: u64,
        argument: &impl Pod,
    ) {
        let blocks = (self.batch * self.tokens * per_token).div_ceil(THREADS.into());
        planner.launch(module, entry, blocks as usize, THREADS, argument);
        planner.start_early();
    }
}
