//! Indices that are device data, as `indices.hip` takes them.

use bytemuck::{Pod, Zeroable};
use compute_core::{DType, Result};

use super::planner::{Planner, View};

pub(super) const SOURCE: &str = include_str!("../../kernels/indices.hip");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Indices {
    first: u64,
    report: u64,
    stride: i64,
    rows: u64,
    index_type: u32,
    padding: u32,
}

impl Indices {
    /// A vector of indices into a table of `rows` rows, at least one.
    pub(super) fn new(planner: &mut Planner<'_>, indices: View, rows: usize) -> Result<Self> {
        Ok(Self {
            first: indices.address(),
            report: planner.resources.index_report()?,
            stride: (indices.layout.strides()[0] * indices.dtype.size() as isize) as i64,
            rows: rows as u64,
            index_type: match indices.dtype {
                DType::U32 => 0,
                DType::I32 => 1,
                _ => 2,
            },
            padding: 0,
        })
    }
}
