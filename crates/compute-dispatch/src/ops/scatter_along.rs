use compute_core::Result;
use compute_core::op::ScatterAlong;

use crate::{AxisIndex, Tensor};

/// Elements or slices written or added along any axis of a table, whose other elements keep their
/// values. An index out of range writes nothing, and is reported as by [`Tensor::gather_rows`].
impl Tensor {
    /// `table[i, indices[i, j]] = self[i, j]`, here for axis 1, in any dtype. The shapes are those
    /// of [`Tensor::gather`], the other way round. Of equal indices, the last wins.
    #[doc(alias = "put_along_axis")]
    pub fn scatter_into(&self, axis: impl AxisIndex, indices: &Self, table: &Self) -> Result<()> {
        let axis = self.axis_of_elements("scatter_into", axis, indices)?;
        let op = ScatterAlong::new(axis, self.spec(), indices.spec(), table.spec())?;
        table.receive(op, &[self.buffer(), indices.buffer()])
    }

    /// As [`Tensor::scatter_into`] with `+=`, for floats or integers. Each sum is rounded once, and
    /// has the same bits every time.
    pub fn scatter_add_into(
        &self,
        axis: impl AxisIndex,
        indices: &Self,
        table: &Self,
    ) -> Result<()> {
        let axis = self.axis_of_elements("scatter_add_into", axis, indices)?;
        let op = ScatterAlong::adding(axis, self.spec(), indices.spec(), table.spec())?;
        table.receive(op, &[self.buffer(), indices.buffer()])
    }

    /// Writes each slice across `axis` over the one of `table` that a vector of indices names.
    pub fn index_copy_into(
        &self,
        axis: impl AxisIndex,
        indices: &Self,
        table: &Self,
    ) -> Result<()> {
        let (axis, indices) = self.indices_of_slices("index_copy_into", axis, indices)?;
        self.scatter_into(axis, &indices, table)
    }

    /// As [`Tensor::index_copy_into`] with `+=`: the gradient of an embedding.
    pub fn index_add_into(&self, axis: impl AxisIndex, indices: &Self, table: &Self) -> Result<()> {
        let (axis, indices) = self.indices_of_slices("index_add_into", axis, indices)?;
        self.scatter_add_into(axis, &indices, table)
    }
}
