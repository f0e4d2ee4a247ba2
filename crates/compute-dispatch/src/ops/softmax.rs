use compute_core::op::Softmax;
use compute_core::{Result, TensorSpec};

use super::operands::Inputs;
use crate::Tensor;

/// The scale and masks of `softmax(scale * x + mask)`. By default there are none.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SoftmaxOptions<'a> {
    scale: f64,
    mask: Option<&'a Tensor>,
    causal: bool,
}

impl<'a> SoftmaxOptions<'a> {
    /// A plain softmax.
    pub fn new() -> Self {
        Self {
            scale: 1.0,
            mask: None,
            causal: false,
        }
    }

    /// Multiplies the scores by `scale`.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Adds `mask`, broadcast to the scores: 0 keeps a column, and negative infinity hides it.
    /// It may be f32 beside f16 or bf16.
    pub fn mask(self, mask: &'a Tensor) -> Self {
        let mask = Some(mask);
        Self { mask, ..self }
    }

    /// Over the last two axes, hides column `j` of row `i` unless `j <= i + columns - rows`.
    pub fn causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    fn op(&self, x: TensorSpec, y: TensorSpec) -> Result<Softmax> {
        let op = Softmax::new(x, y)?.with_scale(self.scale)?;
        let op = op.with_causal(self.causal);
        match self.mask {
            Some(mask) => op.with_mask(mask.spec()),
            None => Ok(op),
        }
    }
}

impl Default for SoftmaxOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

/// Softmax along the last axis. A row whose every column is hidden gives zeros.
impl Tensor {
    /// The plain softmax.
    pub fn softmax(&self) -> Result<Self> {
        self.softmax_with(SoftmaxOptions::new())
    }

    /// Softmax with a scale and masks, in one pass.
    ///
    /// ```
    /// use compute_dispatch::{DType, SoftmaxOptions, Tensor};
    ///
    /// let scores = Tensor::zeros(&compute_dispatch::device("cpu")?, DType::F32, &[2, 2])?;
    /// let weights = scores.softmax_with(SoftmaxOptions::new().scale(0.125).causal(true))?;
    /// assert_eq!(weights.to_vec::<f32>()?, [1.0, 0.0, 0.5, 0.5]);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    pub fn softmax_with(&self, options: SoftmaxOptions<'_>) -> Result<Self> {
        let y = self.new_spec();
        let inputs = Inputs::new([Some(self), options.mask]);
        self.output_of(options.op(self.spec(), y)?, &inputs, y)
    }

    /// Writes [`Tensor::softmax_with`] into `out`.
    pub fn softmax_into(&self, options: SoftmaxOptions<'_>, out: &Self) -> Result<()> {
        let inputs = Inputs::new([Some(self), options.mask]);
        out.receive(options.op(self.spec(), out.spec())?, &inputs)
    }
}
