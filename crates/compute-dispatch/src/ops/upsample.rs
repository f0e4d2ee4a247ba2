use compute_core::op::{Interpolation, Upsample};
use compute_core::{Result, TensorSpec};

use super::window::PerAxis;
use crate::Tensor;

impl Tensor {
    /// `[batch, channels, length]` or `[batch, channels, height, width]` at another spatial `size`,
    /// which may also be smaller.
    #[doc(
        alias = "interpolate",
        alias = "resize",
        alias = "upsample_nearest2d",
        alias = "upsample_bilinear2d"
    )]
    pub fn upsample(&self, size: impl Into<PerAxis>, interpolation: Interpolation) -> Result<Self> {
        let size = size.into().along("upsample", self.shape())?;
        let leading = &self.shape()[..self.rank().min(2)];
        let y = TensorSpec::contiguous(self.dtype(), &[leading, &size].concat())?;
        self.output_of(
            Upsample::new(interpolation, self.spec(), y)?,
            &[self.buffer()],
            y,
        )
    }

    /// Writes [`Tensor::upsample`] into `out`, at the size of `out`.
    pub fn upsample_into(&self, interpolation: Interpolation, out: &Self) -> Result<()> {
        out.receive(
            Upsample::new(interpolation, self.spec(), out.spec())?,
            &[self.buffer()],
        )
    }
}
