use compute_core::{Error, Layout, Result, TensorSpec};

use super::{AxisIndex, Tensor};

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

    /// As [`Tensor::reshape`], but one size may be -1, for whatever is left over.
    pub fn reshape_inferred(&self, shape: &[isize]) -> Result<Self> {
        let given = || shape.iter().map(|&size| usize::try_from(size).ok());
        let known = given().flatten().fold(1, usize::saturating_mul);
        let fits = match shape.iter().filter(|&&size| size < 0).collect::<Vec<_>>()[..] {
            [] => known == self.len(),
            [-1] => known != 0 && self.len().is_multiple_of(known),
            _ => false,
        };
        if !fits {
            let detail = format!(
                "no one shape {shape:?} has the elements of {:?}",
                self.shape()
            );
            return Err(Error::Shape {
                op: "reshape_inferred",
                detail,
            });
        }
        let sizes = given().map(|size| size.unwrap_or_else(|| self.len() / known));
        self.reshape(&sizes.collect::<Vec<_>>())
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
        if index >= self.shape()[self.axis_for("index_axis", axis)?] {
            let detail = format!("axis {axis} of {:?} has no position {index}", self.shape());
            return Err(Error::Shape {
                op: "index_axis",
                detail,
            });
        }
        self.narrow(axis, index, 1)?.squeeze(axis)
    }

    /// Drops an axis of size 1.
    #[doc(alias = "remove_axis")]
    pub fn squeeze(&self, axis: impl AxisIndex) -> Result<Self> {
        let (axis, mut shape) = (self.axis_for("squeeze", axis)?, self.shape().to_vec());
        if shape.remove(axis) != 1 {
            let detail = format!("axis {axis} of {:?} does not have size 1", self.shape());
            return Err(Error::Shape {
                op: "squeeze",
                detail,
            });
        }
        self.reshape(&shape)
    }

    /// Reverses the order along an axis.
    #[doc(alias = "reverse", alias = "invert_axis")]
    pub fn flip(&self, axis: impl AxisIndex) -> Result<Self> {
        let (axis, mut strides) = (
            self.axis_for("flip", axis)?,
            self.layout().strides().to_vec(),
        );
        let Some(last) = self.shape()[axis].checked_sub(1) else {
            return Ok(self.clone());
        };
        let offset = self.layout().narrow(axis, last, 1)?.offset();
        strides[axis] = -strides[axis];
        Ok(self.view(Layout::new(offset, self.shape(), &strides)?))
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
