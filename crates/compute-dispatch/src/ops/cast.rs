use compute_core::op::Cast;
use compute_core::{DType, Result, TensorSpec};

use crate::Tensor;

/// Casts between any two dtypes, rounded and saturated as [`Scalar`](crate::Scalar) says.
impl Tensor {
    /// The elements as `dtype`; or, if they have it already, a clone that shares their memory.
    #[doc(alias = "to_dtype")]
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        let y = TensorSpec::new(dtype, self.layout().to_contiguous());
        self.output_of(Cast::new(self.spec(), y)?, &[self.buffer()], y)
    }

    /// Writes the elements into `out`, cast to its dtype and broadcast to its shape.
    pub fn cast_into(&self, out: &Self) -> Result<()> {
        out.receive(Cast::new(self.spec(), out.spec())?, &[self.buffer()])
    }
}
