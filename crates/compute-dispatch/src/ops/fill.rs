use compute_core::op::Fill;
use compute_core::{DType, Device, Result, Scalar, TensorSpec};

use crate::Tensor;

/// One value everywhere, cast to the tensor's dtype.
impl Tensor {
    /// A tensor whose every element is `value`.
    pub fn full(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        value: impl Into<Scalar>,
    ) -> Result<Self> {
        let y = TensorSpec::contiguous(dtype, shape)?;
        Self::output_on(device, Fill::new(value, y)?, &[], y)
    }

    /// Sets every element to `value`.
    pub fn fill(&self, value: impl Into<Scalar>) -> Result<()> {
        self.receive(Fill::new(value, self.spec())?, &[])
    }
}
