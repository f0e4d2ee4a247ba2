use compute_core::Result;
use compute_core::op::{Activation, Gated};

use super::operands::broadcast_spec;
use crate::Tensor;

/// Gated activations.
impl Tensor {
    /// `activation(self) * other` in one pass, broadcast by NumPy's rules: SwiGLU with
    /// [`Activation::Silu`], and GeGLU with [`Activation::Gelu`].
    ///
    /// ```
    /// use compute_dispatch::{Activation, Tensor};
    ///
    /// let device = compute_dispatch::device("cpu")?;
    /// let both = Tensor::from_slice(&device, &[0.0f32, 32.0, 5.0, 0.5], &[1, 4])?;
    /// let y = both.narrow(1, 0, 2)?.gated(Activation::Silu, &both.narrow(1, 2, 2)?)?;
    /// assert_eq!(y.to_vec::<f32>()?, [0.0, 16.0]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "swiglu", alias = "geglu")]
    pub fn gated(&self, activation: Activation, other: &Self) -> Result<Self> {
        let y = broadcast_spec("gated", self.dtype(), &[self, other])?;
        let op = Gated::new(activation, self.spec(), other.spec(), y)?;
        self.output_of(op, &[self.buffer(), other.buffer()], y)
    }

    /// Writes [`Tensor::gated`] into `out`.
    pub fn gated_into(&self, activation: Activation, other: &Self, out: &Self) -> Result<()> {
        let op = Gated::new(activation, self.spec(), other.spec(), out.spec())?;
        out.receive(op, &[self.buffer(), other.buffer()])
    }
}
