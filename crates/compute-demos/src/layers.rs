//! The layers that the models are made of.

use compute_dispatch::{
    Activation, AddNorm, GeluForm, MatmulOptions, NormOptions, Result, SoftmaxOptions, Tensor,
};

use crate::settings::Settings;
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

/// The activation that `key` of a `config.json` names.
pub fn activation(config: &Settings, key: &str, default: &str) -> anyhow::Result<Activation> {
    Ok(match config.get_or(key, default.to_owned())?.as_str() {
        "gelu" | "gelu_python" => Activation::Gelu(GeluForm::Erf),
        "gelu_new" | "gelu_fast" | "gelu_accurate" | "gelu_pytorch_tanh" | "gelu_python_tanh" => {
            Activation::Gelu(GeluForm::Tanh)
        }
        "relu" => Activation::Relu,
        "silu" | "swish" => Activation::Silu,
        _ => config.refuse(key)?,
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

/// Checks that each head gets the same share of a token's vector.
pub fn check_heads(width: usize, heads: usize) -> anyhow::Result<()> {
    anyhow::ensure!(
        width > 0 && width.is_multiple_of(heads),
        "config.json has a width of {width}, which cannot be split among {heads} heads"
    );
    Ok(())
}

/// Dot-product attention on views, into the view `out`.
///
/// `q` and `out` are `[.., queries, size]`, and `k` and `v` are `[.., keys, size]`. The
/// `[.., queries, keys]` scores are multiplied by `scale`, and then masked as `masking` says.
pub fn attend(
    [q, k, v]: [&Tensor; 3],
    scale: f64,
    masking: SoftmaxOptions,
    out: &Tensor,
) -> Result<()> {
    let scores = q.matmul_with(&k.t()?, MatmulOptions::new().alpha(scale))?;
    let weights = scores.softmax_with(masking)?;
    weights.matmul_into(v, MatmulOptions::new(), out)
}

/// The value of an additive mask.
pub fn mask_value(visible: bool) -> f32 {
    if visible { 0.0 } else { f32::NEG_INFINITY }
}
