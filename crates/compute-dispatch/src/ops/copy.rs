use compute_core::Result;
use compute_core::op::StridedCopy;

use crate::Tensor;

/// Copies, bit for bit, in any dtype.
impl Tensor {
    /// A contiguous copy with memory of its own.
    pub fn copy(&self) -> Result<Self> {
        let y = self.new_spec();
        self.output_of(StridedCopy::new(self.spec(), y)?, &[self.buffer()], y)
    }

    /// Writes the elements into `out`, broadcast to its shape. It may be on another device.
    pub fn copy_into(&self, out: &Self) -> Result<()> {
        let op = StridedCopy::new(self.spec(), out.spec())?;
        if self.device() == out.device() {
            return out.receive(op, &[self.buffer()]);
        }
        self.to_device(out.device())?.copy_into(out)
    }

    /// A clone that shares memory if the elements are in row-major order, or else a copy.
    pub fn contiguous(&self) -> Result<Self> {
        if self.layout().is_contiguous() {
            return Ok(self.clone());
        }
        self.copy()
    }
}
