use compute_core::Result;
use compute_core::op::Cumsum;

use crate::{AxisIndex, Tensor};

impl Tensor {
    /// The running sums of floats or integers along an axis, each rounded once. Integers keep their
    /// dtype, and wrap.
    pub fn cumsum(&self, axis: impl AxisIndex) -> Result<Self> {
        let (axis, y) = (self.axis_for("cumsum", axis)?, self.new_spec());
        self.output_of(Cumsum::new(axis, self.spec(), y)?, &[self.buffer()], y)
    }

    /// Writes [`Tensor::cumsum`] into `out`.
    pub fn cumsum_into(&self, axis: impl AxisIndex, out: &Self) -> Result<()> {
        let op = Cumsum::new(self.axis_for("cumsum", axis)?, self.spec(), out.spec())?;
        out.receive(op, &[self.buffer()])
    }
}
