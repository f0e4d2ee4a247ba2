use compute_core::op::GatherAlong;
use compute_core::{Error, Result, TensorSpec};

use crate::{AxisIndex, Tensor};

/// Elements or slices read from along any axis, in any dtype. Indices are u32, i32 or i64. One that
/// is out of range gives zeros, and is reported as by [`Tensor::gather_rows`].
impl Tensor {
    /// `y[i, j] = self[i, indices[i, j]]`, here for axis 1. `indices` has the rank of this tensor,
    /// and along the other axes its sizes, or 1.
    #[doc(alias = "take_along_axis")]
    pub fn gather(&self, axis: impl AxisIndex, indices: &Self) -> Result<Self> {
        self.gather_along(self.axis_of_elements("gather", axis, indices)?, indices)
    }

    /// Writes [`Tensor::gather`] into `out`.
    pub fn gather_into(&self, axis: impl AxisIndex, indices: &Self, out: &Self) -> Result<()> {
        let axis = self.axis_of_elements("gather", axis, indices)?;
        out.receive(
            self.gathering(axis, indices, out.spec())?,
            &[self.buffer(), indices.buffer()],
        )
    }

    /// The slices across `axis` that a vector of indices names, in its order.
    #[doc(alias = "take")]
    pub fn index_select(&self, axis: impl AxisIndex, indices: &Self) -> Result<Self> {
        let (axis, indices) = self.indices_of_slices("index_select", axis, indices)?;
        self.gather_along(axis, &indices)
    }

    /// Writes [`Tensor::index_select`] into `out`.
    pub fn index_select_into(
        &self,
        axis: impl AxisIndex,
        indices: &Self,
        out: &Self,
    ) -> Result<()> {
        let (axis, indices) = self.indices_of_slices("index_select", axis, indices)?;
        self.gather_into(axis, &indices, out)
    }

    fn gather_along(&self, axis: usize, indices: &Self) -> Result<Self> {
        let y =
            TensorSpec::contiguous(self.dtype(), &self.shape_with(axis, indices.shape()[axis]))?;
        self.output_of(
            self.gathering(axis, indices, y)?,
            &[self.buffer(), indices.buffer()],
            y,
        )
    }

    fn gathering(&self, axis: usize, indices: &Self, y: TensorSpec) -> Result<GatherAlong> {
        GatherAlong::new(axis, self.spec(), indices.spec(), y)
    }

    /// Indices of lower rank would be broadcast along the wrong axes.
    pub(super) fn axis_of_elements(
        &self,
        op: &'static str,
        axis: impl AxisIndex,
        indices: &Self,
    ) -> Result<usize> {
        check_rank(op, indices, self.rank())?;
        self.axis_for(op, axis)
    }

    /// The axis, and the vector `indices` laid along it.
    pub(super) fn indices_of_slices(
        &self,
        op: &'static str,
        axis: impl AxisIndex,
        indices: &Self,
    ) -> Result<(usize, Self)> {
        check_rank(op, indices, 1)?;
        let (axis, mut shape) = (self.axis_for(op, axis)?, vec![1; self.rank()]);
        shape[axis] = indices.len();
        Ok((axis, indices.reshape(&shape)?))
    }
}

fn check_rank(op: &'static str, indices: &Tensor, rank: usize) -> Result<()> {
    if indices.rank() != rank {
        let detail = format!(
            "`indices` has shape {:?}, but must have rank {rank}",
            indices.shape()
        );
        return Err(Error::Shape { op, detail });
    }
    Ok(())
}
