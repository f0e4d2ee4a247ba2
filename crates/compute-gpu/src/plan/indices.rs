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
    spare: i64,
    index_type: u32,
    padding: u32,
}

impl Indices {
    /// Indices along their last axis, into a table of `rows` rows, at least one.
    pub(super) fn new(planner: &mut Planner<'_>, indices: View, rows: usize) -> Result<Self> {
        Ok(Self {
            first: indices.address(),
            report: planner.resources.index_report()?,
            stride: (indices.layout.split_last_axis().2 * indices.dtype.size() as isize) as i64,
            rows: rows as u64,
            spare: 0,
            index_type: match indices.dtype {
                DType::U32 => 0,
                DType::I32 => 1,
                _ => 2,
            },
            padding: 0,
        })
    }

    /// Names one value outside the table that is no error.
    pub(super) fn sparing(self, spare: i64) -> Self {
        Self { spare, ..self }
    }
}
