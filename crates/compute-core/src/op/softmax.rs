use super::describe::{Axis, Describe, Work};
use super::operand::{Operand, Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// `y = softmax(scale * x + mask)` along the last axis, in a float dtype.
///
/// A row with nothing but negative infinity and hidden columns gives zeros. A row with a visible
/// NaN or positive infinity gives NaN in every column. The inputs are `x`, then any `mask`.
#[derive(Clone, Debug, PartialEq)]
pub struct Softmax {
    pub(super) operands: Operands,
    scale: f64,
    causal: bool,
}

impl Softmax {
    /// `x` and `y` have one dtype and one shape, of rank 1 or more.
    pub fn new(x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("softmax").input("x", &x, DType::FLOATS)?;
        operands.check_rank("x", &x, !x.shape().is_empty(), "an axis to normalise")?;
        operands.check_shape("y", &y, x.shape())?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            scale: 1.0,
            causal: false,
        })
    }

    /// Multiplies `x` by `scale`, which must be finite.
    pub fn with_scale(self, scale: f64) -> Result<Self> {
        Ok(Self {
            scale: self.operands.option("scale", scale, self.x().dtype())?,
            ..self
        })
    }

    /// Adds `mask`, which is broadcast to the shape of `x`. It may be f32 beside f16 or bf16.
    pub fn with_mask(mut self, mask: TensorSpec) -> Result<Self> {
        let data = self.x().dtype();
        let mask = self.operands.broadcast("mask", &mask, self.x().shape())?;
        self.operands.parameter_at(1, "mask", &mask, data)?;
        Ok(self)
    }

    /// Over the last two axes, hides column `j` of row `i` unless `j <= i + columns - rows`.
    /// What a hidden column holds has no effect. Rank 1 is a single row.
    #[must_use]
    pub fn with_causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// The factor of `x`.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// Whether later columns are hidden; see [`Softmax::with_causal`].
    pub fn causal(&self) -> bool {
        self.causal
    }

    accessors! {
        /// The scores.
        x = inputs[0];
        /// The probabilities.
        y = outputs[0];
    }

    /// The additive mask, in the shape of `x`.
    pub fn mask(&self) -> Option<&Operand> {
        self.operands.inputs().get(1)
    }
}

impl Describe for Softmax {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        // What a causal mask hides depends on the row's place.
        let coupled = 1 + usize::from(self.causal);
        Axis::leading(self.y().shape().len().saturating_sub(coupled), axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
