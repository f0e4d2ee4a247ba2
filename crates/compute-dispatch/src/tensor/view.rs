use compute_core::{Error, Layout, Result, TensorSpec};

use super::Tensor;

/// Views. None of them copies: each shares memory with the tensor that it came from.
impl Tensor {
    /// The same elements, in row-major order, under another shape.
    ///
    /// # Errors
    /// [`Error::Shape`] if the element counts differ, or if no view has that order, as when a
    /// transposed matrix is flattened. Call [`Tensor::contiguous`] first in that case.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let layout = self.layout().reshape(shape)?.ok_or_else(|| Error::Shape {
            op: "reshape",
            detail: format!(
                "no view of {} has shape {shape:?}; call `contiguous` first",
                self.layout()
            ),
        })?;
        Ok(self.view(layout))
    }

    /// Swaps two axes.
    pub fn transpose(&self, first: usize, second: usize) -> Result<Self> {
        Ok(self.view(self.layout().transpose(first, second)?))
    }

    /// Swaps the last two axes: the transpose of each matrix.
    pub fn t(&self) -> Result<Self> {
        let last = self.rank().max(2) - 1;
        self.transpose(last - 1, last)
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of this tensor.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        Ok(self.view(self.layout().permute(order)?))
    }

    /// Keeps `len` elements along `axis`, from `start` on.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        Ok(self.view(self.layout().narrow(axis, start, len)?))
    }

    /// Keeps position `index` along `axis`, and drops that axis.
    pub fn index_axis(&self, axis: usize, index: usize) -> Result<Self> {
        let slice = self.narrow(axis, index, 1)?;
        slice.reshape(&[&self.shape()[..axis], &self.shape()[axis + 1..]].concat())
    }

    /// Adds an axis of size 1, which becomes axis number `axis`.
    #[doc(alias = "unsqueeze")]
    pub fn insert_axis(&self, axis: usize) -> Result<Self> {
        let Some((before, after)) = self.shape().split_at_checked(axis) else {
            return Err(Error::Shape {
                op: "insert_axis",
                detail: format!("{:?} has no place for axis {axis}", self.shape()),
            });
        };
        self.reshape(&[before, &[1], after].concat())
    }

    /// Repeats elements to fill `shape`, by NumPy's rules. The result can only be an input.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.view(self.layout().broadcast_to(shape)?))
    }

    fn view(&self, layout: Layout) -> Self {
        Self {
            buffer: self.buffer.clone(),
            spec: TensorSpec::new(self.dtype(), layout),
        }
    }
}
