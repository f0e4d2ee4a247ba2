use compute_core::op::{Norm, NormKind};
use compute_core::{Result, TensorSpec};

use super::operands::Inputs;
use crate::Tensor;

/// The eps, weight and bias of `normalised(x) * weight + bias`.
///
/// `P` is `&Tensor` for a tensor's methods, and [`HostView`](crate::HostView) for
/// [`dispatch_layer_norm`](crate::dispatch_layer_norm).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct NormOptions<P> {
    pub(crate) eps: f64,
    pub(crate) weight: Option<P>,
    pub(crate) bias: Option<P>,
}

impl<P> NormOptions<P> {
    /// No weight and no bias. `eps`, which is added under the square root, must be positive; it is
    /// never rounded to f16 or bf16.
    pub fn new(eps: f64) -> Self {
        Self {
            eps,
            weight: None,
            bias: None,
        }
    }

    /// Scales each column. The shape is `[width]`; a tensor may be f32 beside f16 or bf16.
    pub fn weight(self, weight: impl Into<P>) -> Self {
        let weight = Some(weight.into());
        Self { weight, ..self }
    }

    /// Shifts each column. It is like the weight in shape and dtype.
    pub fn bias(self, bias: impl Into<P>) -> Self {
        let bias = Some(bias.into());
        Self { bias, ..self }
    }

    #[inline]
    pub(crate) fn op(
        &self,
        kind: NormKind,
        x: TensorSpec,
        y: TensorSpec,
        spec_of: impl Fn(&P) -> TensorSpec,
    ) -> Result<Norm> {
        let mut op = Norm::new(kind, self.eps, x, y)?;
        if let Some(weight) = &self.weight {
            op = op.with_weight(spec_of(weight))?;
        }
        if let Some(bias) = &self.bias {
            op = op.with_bias(spec_of(bias))?;
        }
        Ok(op)
    }
}

/// The two results of a residual add fused with a norm.
#[derive(Clone, Copy, Debug)]
pub struct AddNorm<T = Tensor> {
    /// `x + residual`, rounded to the dtype.
    pub sum: T,
    /// The norm of that sum.
    pub normalized: T,
}

macro_rules! norm_methods {
    ($(#[$doc:meta])* $kind:ident: $name:ident, $into:ident, $add:ident, $add_into:ident) => {
        $(#[$doc])*
        pub fn $name(&self, options: NormOptions<&Self>) -> Result<Self> {
            let y = self.new_spec();
            let (op, inputs) = self.norm(NormKind::$kind, None, options, y)?;
            self.output_of(op, &inputs, y)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($name), "`] into `out`.")]
        pub fn $into(&self, options: NormOptions<&Self>, out: &Self) -> Result<()> {
            let (op, inputs) = self.norm(NormKind::$kind, None, options, out.spec())?;
            out.receive(op, &inputs)
        }

        #[doc = concat!("Adds `residual`, broadcast, and takes [`Tensor::", stringify!($name), "`]")]
        /// of the sum, in one pass.
        pub fn $add(&self, residual: &Self, options: NormOptions<&Self>) -> Result<AddNorm> {
            self.add_norm(NormKind::$kind, residual, options)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($add), "`] into `out`, whose two tensors")]
        /// must not share a buffer.
        pub fn $add_into(
            &self,
            residual: &Self,
            options: NormOptions<&Self>,
            out: AddNorm<&Self>,
        ) -> Result<()> {
            self.add_norm_into(NormKind::$kind, residual, options, out)
        }
    };
}

/// Norms along the last axis.
impl Tensor {
    norm_methods! {
        /// LayerNorm: `(x - mean) / sqrt(variance + eps) * weight + bias`.
        ///
        /// ```
        /// use compute_dispatch::{NormOptions, Tensor};
        ///
        /// let device = compute_dispatch::device("cpu")?;
        /// let x = Tensor::from_slice(&device, &[7.0f32, 7.0], &[1, 2])?;
        /// let bias = Tensor::from_slice(&device, &[1.0f32, 2.0], &[2])?;
        /// let y = x.layer_norm(NormOptions::new(1e-5).bias(&bias))?;
        /// assert_eq!(y.to_vec::<f32>()?, [1.0, 2.0]);
        /// # Ok::<(), compute_dispatch::Error>(())
        /// ```
        Layer: layer_norm, layer_norm_into, add_layer_norm, add_layer_norm_into
    }

    norm_methods! {
        /// RMSNorm: `x / sqrt(mean(x^2) + eps) * weight + bias`.
        Rms: rms_norm, rms_norm_into, add_rms_norm, add_rms_norm_into
    }

    fn add_norm(
        &self,
        kind: NormKind,
        residual: &Self,
        options: NormOptions<&Self>,
    ) -> Result<AddNorm> {
        let y = self.new_spec();
        let (op, inputs) = self.norm(kind, Some(residual), options, y)?;
        let op = op.with_residual(residual.spec(), y)?.into();
        let outputs = self.device().run_new(&op, &inputs)?;
        let output = |slot: usize| Self::from_buffer(outputs[slot].clone(), y.dtype(), *y.layout());
        Ok(AddNorm {
            normalized: output(0)?,
            sum: output(1)?,
        })
    }

    fn add_norm_into(
        &self,
        kind: NormKind,
        residual: &Self,
        options: NormOptions<&Self>,
        AddNorm { sum, normalized }: AddNorm<&Self>,
    ) -> Result<()> {
        let (op, inputs) = self.norm(kind, Some(residual), options, normalized.spec())?;
        let op = op.with_residual(residual.spec(), sum.spec())?.into();
        let outputs = [normalized.buffer(), sum.buffer()];
        self.device().run(&op, &inputs, &outputs)
    }

    /// The op, still without its residual, and the buffers of all its inputs.
    #[inline]
    fn norm<'a>(
        &'a self,
        kind: NormKind,
        residual: Option<&'a Self>,
        options: NormOptions<&'a Self>,
        y: TensorSpec,
    ) -> Result<(Norm, Inputs<'a, 4>)> {
        let op = options.op(kind, self.spec(), y, |tensor| tensor.spec())?;
        Ok((
            op,
            Inputs::new([Some(self), residual, options.weight, options.bias]),
        ))
    }
}
