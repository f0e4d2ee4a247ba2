use super::describe::{Axis, Describe, Work};
use super::operand::{Operand, Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Error, Result, TensorSpec};

/// How a row is normalised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NormKind {
    /// `(x - mean) / sqrt(variance + eps)`, with the biased variance.
    Layer,
    /// `x / sqrt(mean(x^2) + eps)`.
    Rms,
}

/// `y = normalised(x) * weight + bias` along the last axis, in a float dtype.
///
/// With a residual, `sum = x + residual` is rounded to the dtype, stored, and normalised in place
/// of `x`. The inputs are `x`, `residual`, `weight`, `bias` and the outputs `y`, `sum`, less
/// those that were left out.
///
/// ```
/// use compute_core::op::{Norm, NormKind};
/// use compute_core::{DType, TensorSpec};
///
/// let rows = TensorSpec::contiguous(DType::BF16, &[128, 768])?;
/// let weight = TensorSpec::contiguous(DType::F32, &[768])?;
/// let norm = Norm::new(NormKind::Layer, 1e-5, rows, rows)?.with_weight(weight)?;
/// assert!(norm.weight().is_some() && norm.bias().is_none());
/// # Ok::<(), compute_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Norm {
    pub(super) operands: Operands,
    kind: NormKind,
    eps: f64,
    weighted: bool,
}

impl Norm {
    /// `x` and `y` have one dtype and one shape, of rank 1 or more. `eps` is finite, and at least
    /// f32's smallest normal number.
    #[inline]
    pub fn new(kind: NormKind, eps: f64, x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let name = if kind == NormKind::Layer {
            "layer_norm"
        } else {
            "rms_norm"
        };
        let operands = Operands::new(name).input("x", &x, DType::FLOATS)?;
        operands.check_rank("x", &x, !x.shape().is_empty(), "an axis to normalise")?;
        operands.check_shape("y", &y, x.shape())?;
        let least = f64::from(f32::MIN_POSITIVE);
        if eps < least {
            let detail = format!("eps is {eps:e}, but must be positive: {least:.1e} or more");
            return Err(Error::argument(name, detail));
        }
        let eps = operands.option("eps", eps, x.dtype())?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            kind,
            eps,
            weighted: false,
        })
    }

    /// Adds `residual`, which is broadcast to the shape of `x`, and stores the result in `sum`.
    pub fn with_residual(mut self, residual: TensorSpec, sum: TensorSpec) -> Result<Self> {
        let layer = self.kind == NormKind::Layer;
        self.operands.rename(if layer {
            "add_layer_norm"
        } else {
            "add_rms_norm"
        });
        let x = **self.x();
        self.operands.check_absent("residual")?;
        self.operands.check_shape("sum", &sum, x.shape())?;
        let residual = self.operands.broadcast("residual", &residual, x.shape())?;
        self.operands
            .input_at(1, "residual", &residual, &[x.dtype()])?;
        Ok(Self {
            operands: self.operands.output("sum", &sum, &[x.dtype()])?,
            ..self
        })
    }

    /// Scales by `weight`, of shape `[width]`. It may be f32 beside f16 or bf16.
    #[inline]
    pub fn with_weight(mut self, weight: TensorSpec) -> Result<Self> {
        self.add_parameter(self.weight_slot(), "weight", &weight)?;
        self.weighted = true;
        Ok(self)
    }

    /// Adds `bias`, of shape `[width]`. It may be f32 beside f16 or bf16.
    #[inline]
    pub fn with_bias(mut self, bias: TensorSpec) -> Result<Self> {
        self.add_parameter(self.operands.inputs().len(), "bias", &bias)?;
        Ok(self)
    }

    fn add_parameter(&mut self, slot: usize, name: &'static str, spec: &TensorSpec) -> Result<()> {
        self.operands.check_shape(name, spec, &[self.width()])?;
        self.operands
            .parameter_at(slot, name, spec, self.x().dtype())
    }

    #[inline]
    fn weight_slot(&self) -> usize {
        1 + usize::from(self.sum().is_some())
    }

    /// LayerNorm or RMSNorm.
    pub fn kind(&self) -> NormKind {
        self.kind
    }

    /// What is added under the square root.
    pub fn eps(&self) -> f64 {
        self.eps
    }

    /// The length of a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.x().shape().last().copied().unwrap_or(1)
    }

    accessors! {
        /// The rows.
        x = inputs[0];
        /// The normalised rows.
        y = outputs[0];
    }

    /// What is added to `x` first, in its shape.
    #[inline]
    pub fn residual(&self) -> Option<&Operand> {
        self.sum().and(self.operands.inputs().get(1))
    }

    /// The output that holds `x + residual`. It is there whenever a residual is.
    #[inline]
    pub fn sum(&self) -> Option<&Operand> {
        self.operands.outputs().get(1)
    }

    /// The scale of each column.
    #[inline]
    pub fn weight(&self) -> Option<&Operand> {
        self.weighted
            .then(|| &self.operands.inputs()[self.weight_slot()])
    }

    /// The shift of each column.
    #[inline]
    pub fn bias(&self) -> Option<&Operand> {
        let slot = self.weight_slot() + usize::from(self.weighted);
        self.operands.inputs().get(slot)
    }
}

impl Describe for Norm {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        let last = self.y().shape().len() - 1;
        match operand {
            "weight" | "bias" => Axis::coupled(last),
            _ => Axis::leading(last, axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
