use compute_core::op::Rope;
use compute_core::{Result, TensorSpec};

use super::operands::Inputs;
use crate::Tensor;

/// The angles and the pairing of [`Tensor::rope`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct RopeOptions<'a> {
    cos: &'a Tensor,
    sin: &'a Tensor,
    interleaved: bool,
}

impl<'a> RopeOptions<'a> {
    /// Tables of `[positions, r / 2]` turn the first `r` elements of each head, pairing element `i`
    /// with `i + r / 2`. They may be f32 beside f16 or bf16, which is the more accurate.
    pub fn new(cos: &'a Tensor, sin: &'a Tensor) -> Self {
        Self {
            cos,
            sin,
            interleaved: false,
        }
    }

    /// Pairs element `2i` with `2i + 1`, as GPT-J and the Llamas of GGUF files do.
    pub fn interleaved(mut self, interleaved: bool) -> Self {
        self.interleaved = interleaved;
        self
    }

    /// The op, in place if there is no `x`, and the buffers of its inputs.
    fn op(
        self,
        x: Option<&'a Tensor>,
        positions: &'a Tensor,
        y: TensorSpec,
    ) -> Result<(Rope, Inputs<'a, 4>)> {
        let (cos, sin) = (self.cos.spec(), self.sin.spec());
        let op = match x {
            Some(x) => Rope::new(x.spec(), cos, sin, positions.spec(), y)?,
            None => Rope::in_place(cos, sin, positions.spec(), y)?,
        };
        let inputs = Inputs::new([Some(self.cos), Some(self.sin), Some(positions), x]);
        Ok((op.with_interleaved(self.interleaved), inputs))
    }
}

/// Rotary position embedding.
impl Tensor {
    /// Turns each pair `(a, b)` of this `[batch, heads, tokens, size]` tensor into
    /// `(a cos - b sin, b cos + a sin)`, by the row of the tables that its token's position names.
    ///
    /// `positions` is u32, i32 or i64, and is broadcast to `[batch, tokens]`. One out of range turns
    /// its pairs into zeros, and is reported like a bad index of [`Tensor::gather_rows`].
    ///
    /// ```
    /// use compute_dispatch::{RopeOptions, Tensor};
    ///
    /// let device = compute_dispatch::device("cpu")?;
    /// let cos = Tensor::from_slice(&device, &[1.0f32, 0.0], &[2, 1])?;
    /// let sin = Tensor::from_slice(&device, &[0.0f32, 1.0], &[2, 1])?;
    /// let x = Tensor::from_slice(&device, &[1.0f32, 2.0, 3.0], &[1, 1, 1, 3])?;
    /// let positions = Tensor::from_slice(&device, &[1i32], &[1])?;
    /// let y = x.rope(&positions, RopeOptions::new(&cos, &sin))?;
    /// assert_eq!(y.to_vec::<f32>()?, [-2.0, 1.0, 3.0]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "rotary_embedding")]
    pub fn rope(&self, positions: &Self, options: RopeOptions<'_>) -> Result<Self> {
        let y = self.new_spec();
        let (op, inputs) = options.op(Some(self), positions, y)?;
        self.output_of(op, &inputs, y)
    }

    /// Writes [`Tensor::rope`] into `out`. With `out` the same as `self`, it works in place.
    pub fn rope_into(&self, positions: &Self, options: RopeOptions<'_>, out: &Self) -> Result<()> {
        let x = (!self.is(out)).then_some(self);
        let (op, inputs) = options.op(x, positions, out.spec())?;
        out.receive(op, &inputs)
    }
}
