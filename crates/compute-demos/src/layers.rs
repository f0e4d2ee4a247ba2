//! The layers that both models are made of.

use compute_dispatch::{
    Activation, AddNorm, GeluForm, MatmulOptions, NormOptions, Result, SoftmaxOptions, Tensor,
};

use crate::weights::Weights;

/// `x weight + bias`, with any activation, in one op.
#[derive(Debug)]
pub struct Linear {
    /// `[inputs, outputs]`; it may be a transposed view.
    pub weight: Tensor,
    pub bias: Tensor,
    pub activation: Option<Activation>,
}

impl Linear {
    pub fn with(self, activation: Activation) -> Self {
        let activation = Some(activation);
        Self { activation, ..self }
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let mut options = MatmulOptions::new().bias(&self.bias);
        if let Some(activation) = self.activation {
            options = options.activation(activation);
        }
        x.matmul_with(&self.weight, options)
    }
}

/// The activation that a `config.json` calls `name`.
pub fn activation(name: &str) -> anyhow::Result<Activation> {
    Ok(match name {
        "gelu" => Activation::Gelu(GeluForm::Erf),
        "gelu_new" | "gelu_pytorch_tanh" => Activation::Gelu(GeluForm::Tanh),
        "relu" => Activation::Relu,
        "silu" | "swish" => Activation::Silu,
        _ => anyhow::bail!("config.json asks for the activation `{name}`, which is not supported"),
    })
}

#[derive(Debug)]
pub struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
    eps: f64,
}

impl LayerNorm {
    pub fn load(weights: &Weights, name: &str, width: usize, eps: f64) -> anyhow::Result<Self> {
        Ok(Self {
            weight: weights.get(&format!("{name}.weight"), &[width])?,
            bias: weights.get(&format!("{name}.bias"), &[width])?,
            eps,
        })
    }

    /// `x + residual` and its norm, in one op.
    pub fn of_sum(&self, x: &Tensor, residual: &Tensor) -> Result<AddNorm> {
        let options = NormOptions::new(self.eps).weight(&self.weight);
        x.add_layer_norm(residual, options.bias(&self.bias))
    }
}

/// Scaled dot-product attention on views, into the view `out`.
///
/// `q` and `out` are `[.., queries, size]`, and `k` and `v` are `[.., keys, size]`. `mask` is added
/// to the `[.., queries, keys]` scores.
pub fn attend([q, k, v]: [&Tensor; 3], mask: Option<&Tensor>, out: &Tensor) -> Result<()> {
    let size = q.shape()[q.rank() - 1];
    let scores = q.matmul_with(
        &k.t()?,
        MatmulOptions::new().alpha((size as f64).powf(-0.5)),
    )?;
    let weights = match mask {
        Some(mask) => scores.softmax_with(SoftmaxOptions::new().mask(mask))?,
        None => scores.softmax()?,
    };
    weights.matmul_into(v, MatmulOptions::new(), out)
}

/// The value of an additive mask.
pub fn mask_value(visible: bool) -> f32 {
    if visible { 0.0 } else { f32::NEG_INFINITY }
}
