use compute_core::op::Sort;
use compute_core::{DType, Result, TensorSpec};

use crate::tensor::{AxisIndex, Tensor};

/// The results of [`Tensor::sort`] and [`Tensor::top_k`].
#[derive(Clone, Debug)]
pub struct Sorted {
    /// The elements, in order.
    pub values: Tensor,
    /// The place of each along the axis. It is i64; one to write into may also be u32 or i32.
    pub indices: Tensor,
}

/// The direction of a sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SortOrder {
    /// The least first.
    Ascending,
    /// The greatest first.
    Descending,
}

/// Sorting along one axis, in any dtype. Equal elements keep their order, in both directions.
/// -0 equals 0, and NaN is the greatest.
impl Tensor {
    /// All the elements along `axis`, in order.
    #[doc(alias = "argsort")]
    pub fn sort(&self, axis: impl AxisIndex, order: SortOrder) -> Result<Sorted> {
        let axis = self.axis_for("sort", axis)?;
        let (y, indices) = self.sorted_specs(self.shape(), DType::I64)?;
        self.sorted(Sort::new(axis, self.spec(), y, indices)?, order)
    }

    /// Writes [`Tensor::sort`] into `out`.
    pub fn sort_into(&self, axis: impl AxisIndex, order: SortOrder, out: &Sorted) -> Result<()> {
        let axis = self.axis_for("sort", axis)?;
        let op = Sort::new(axis, self.spec(), out.values.spec(), out.indices.spec())?;
        self.sort_by(op, order, out)
    }

    /// The first `k` elements of [`Tensor::sort`]: with [`SortOrder::Descending`], the `k` greatest.
    ///
    /// ```
    /// use compute_dispatch::{SortOrder, Tensor};
    ///
    /// let device = compute_dispatch::device("auto")?;
    /// let x = Tensor::from_slice(&device, &[1.0f32, 7.0, 3.0, 7.0], &[4])?;
    /// let top = x.top_k(3, 0, SortOrder::Descending)?;
    /// assert_eq!(top.values.to_vec::<f32>()?, [7.0, 7.0, 3.0]);
    /// assert_eq!(top.indices.to_vec::<i64>()?, [1, 3, 2]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "topk")]
    pub fn top_k(&self, k: usize, axis: impl AxisIndex, order: SortOrder) -> Result<Sorted> {
        let axis = self.axis_for("top_k", axis)?;
        self.top_k_as(k, axis, order, DType::I64)
    }

    /// Writes [`Tensor::top_k`] into `out`.
    pub fn top_k_into(
        &self,
        k: usize,
        axis: impl AxisIndex,
        order: SortOrder,
        out: &Sorted,
    ) -> Result<()> {
        let axis = self.axis_for("top_k", axis)?;
        let op = Sort::top_k(k, axis, self.spec(), out.values.spec(), out.indices.spec())?;
        self.sort_by(op, order, out)
    }

    pub(super) fn top_k_as(
        &self,
        k: usize,
        axis: usize,
        order: SortOrder,
        index: DType,
    ) -> Result<Sorted> {
        let (y, indices) = self.sorted_specs(&Sort::output_shape(k, axis, &self.spec())?, index)?;
        self.sorted(Sort::top_k(k, axis, self.spec(), y, indices)?, order)
    }

    fn sorted_specs(&self, shape: &[usize], index: DType) -> Result<(TensorSpec, TensorSpec)> {
        let spec = |dtype| TensorSpec::contiguous(dtype, shape);
        Ok((spec(self.dtype())?, spec(index)?))
    }

    fn sorted(&self, op: Sort, order: SortOrder) -> Result<Sorted> {
        let out = Sorted {
            values: Self::unwritten(self.device(), **op.y())?,
            indices: Self::unwritten(self.device(), **op.indices())?,
        };
        self.sort_by(op, order, &out).map(|()| out)
    }

    fn sort_by(&self, op: Sort, order: SortOrder, out: &Sorted) -> Result<()> {
        let op = op.with_descending(order == SortOrder::Descending).into();
        let outputs = [out.values.buffer(), out.indices.buffer()];
        self.device().run(&op, &[self.buffer()], &outputs)
    }
}
