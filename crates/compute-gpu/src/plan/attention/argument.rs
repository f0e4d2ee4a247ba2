//! `Attention` of attention_common.hip, and its fields.

use bytemuck::{Pod, Zeroable};

use crate::driver::DevicePtr;
use crate::plan::divisor::Divisor;
use crate::plan::indices::Indices;
use crate::plan::planner::View;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Argument {
    pub(super) q: Heads,
    pub(super) k: Heads,
    pub(super) v: Heads,
    pub(super) y: Heads,
    pub(super) mask: Heads,
    pub(super) lengths: Indices,
    pub(super) shares: DevicePtr,
    pub(super) kv_heads: Divisor,
    pub(super) group: Divisor,
    pub(super) rows: Divisor,
    pub(super) parts: Divisor,
    pub(super) section_blocks: Divisor,
    pub(super) section_pairs: Divisor,
    pub(super) last_section_pairs: Divisor,
    pub(super) last_section: u32,
    pub(super) first_block: u32,
    pub(super) prefetching: u32,
    pub(super) queries: u32,
    pub(super) keys: u32,
    pub(super) size: u32,
    pub(super) value_size: u32,
    pub(super) columns: u32,
    pub(super) ahead: u32,
    pub(super) behind: u32,
    pub(super) scale: f32,
    pub(super) softcap: f32,
    pub(super) to_log2: f32,
    pub(super) mask_is_f32: u32,
    pub(super) y_is_packed: u32,
}

/// A tensor of rank 4. The stride of an axis of size 1 is 0.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Heads {
    address: DevicePtr,
    strides: [i64; 4],
}

impl Heads {
    pub(super) fn of(view: &View) -> Self {
        let (shape, strides) = (view.layout.shape(), view.layout.strides());
        Self {
            address: view.address(),
            strides: [0, 1, 2, 3].map(|axis| {
                if shape[axis] == 1 {
                    0
                } else {
                    strides[axis] as i64
                }
            }),
        }
    }

    /// Whether each row of `view` is made of whole, aligned runs of `count` neighbouring elements.
    pub(super) fn is_in_runs(view: &View, count: usize) -> bool {
        let Self {
            address,
            strides: [outer @ .., step],
        } = Self::of(view);
        step == 1
            && view.layout.shape()[3].is_multiple_of(count)
            && address.is_multiple_of((count * view.dtype.size()) as u64)
            && outer.iter().all(|stride| stride % count as i64 == 0)
    }
}
