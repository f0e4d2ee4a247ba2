use compute_core::Result;
use compute_core::op::Select;

use super::operands::broadcast_spec;
use crate::Tensor;

/// A choice between two tensors of any one dtype, element by element. All three are broadcast.
impl Tensor {
    /// `a` where this tensor, of u8, is not zero, and `b` where it is.
    #[doc(alias = "where")]
    pub fn select(&self, a: &Self, b: &Self) -> Result<Self> {
        let y = broadcast_spec("select", a.dtype(), &[self, a, b])?;
        let op = Select::new(self.spec(), a.spec(), b.spec(), y)?;
        self.output_of(op, &[self.buffer(), a.buffer(), b.buffer()], y)
    }

    /// Writes [`Tensor::select`] into `out`.
    pub fn select_into(&self, a: &Self, b: &Self, out: &Self) -> Result<()> {
        let op = Select::new(self.spec(), a.spec(), b.spec(), out.spec())?;
        out.receive(op, &[self.buffer(), a.buffer(), b.buffer()])
    }
}
