//! The weights, and one pass through them. A layer is ten ops, and none of them is a copy.

use anyhow::Result;
use compute_dispatch::{AttentionOptions, DType, Device, NormOptions, RopeOptions, Tensor};

use super::config::Config;
use super::memory::{Cache, Input, Scratch};
use super::projection::Projection;
use crate::matrix::Matrix;
use crate::weights::Weights;

/// The model, with its weights on a device.
#[derive(Debug)]
pub struct Llama {
    pub(super) config: Config,
    pub(super) device: Device,
    pub(super) dtype: DType,
    words: Matrix,
    /// The rows that give the logits; in a tied model, `words` itself.
    pub(super) outputs: Matrix,
    layers: Vec<Layer>,
    norm: Tensor,
}

#[derive(Debug)]
struct Layer {
    attention_norm: Tensor,
    qkv: Projection,
    window: Option<usize>,
    attention_out: Projection,
    norm: Tensor,
    gate_up: Projection,
    down: Projection,
}

impl Llama {
    /// Puts the model on the device of `weights`.
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let table = |name| weights.matrix(name, [config.words, config.width]);
        let (input, output) = ("embed_tokens.weight", "lm_head.weight");
        // A tied model may be saved with either table. With both, transformers unties it.
        let (words, outputs) = match (weights.has(input), weights.has(output)) {
            (_, false) if config.is_tied => (table(input)?, None),
            (false, true) if config.is_tied => (table(output)?, None),
            _ => (table(input)?, Some(table(output)?)),
        };
        let layers = (0..config.layers).map(|index| Layer::load(config, weights, index));
        let norm = weights.get("norm.weight", &[config.width])?;
        Ok(Self {
            config: config.clone(),
            device: norm.device().clone(),
            dtype: norm.dtype(),
            outputs: outputs.unwrap_or_else(|| words.clone()),
            words,
            layers: layers.collect::<Result<_>>()?,
            norm,
        })
    }

    /// Adds `input` to the cache, and gives the last token's normalised vector, as `[1, width]`.
    pub(super) fn forward(
        &self,
        input: &Input,
        cache: &Cache,
        scratch: &Scratch,
    ) -> Result<Tensor> {
        let config = &self.config;
        let (heads, kv_heads, inner) = (config.heads, config.kv_heads, config.inner);
        let norm = |weight| NormOptions::new(config.eps).weight(weight);
        let rope = RopeOptions::new(&cache.cos, &cache.sin).interleaved(config.is_interleaved);
        let masking = AttentionOptions::new().causal(true).lengths(&input.length);
        // A view of [tokens, heads * size] as [1, heads, tokens, size].
        let by_head = |x: &Tensor| {
            let ([tokens, width], size) = (x.dims()?, config.head_size);
            x.reshape(&[1, tokens, width / size, size])?.transpose(1, 2)
        };

        let mut scratch = scratch.first_rows(input.tokens.len())?;
        let mut x = self.words.gather_rows(&input.tokens, self.dtype)?;
        let mut normalized = x.rms_norm(norm(self.norm_before(0)))?;
        for (index, (layer, past)) in self.layers.iter().zip(&cache.layers).enumerate() {
            layer.qkv.forward_into(&normalized, &scratch.qkv)?;
            let qkv = by_head(&scratch.qkv)?;
            let qk = qkv.narrow(1, 0, heads + kv_heads)?;
            qk.rope_into(&input.positions, rope, &qk)?;
            let kv = qkv.narrow(1, heads, 2 * kv_heads)?;
            kv.write_cache_into(&input.positions, past)?;

            let mut q = qkv.narrow(1, 0, heads)?;
            // Of the other tokens, the last layer needs only the keys and values.
            if index + 1 == self.layers.len() {
                (q, x, scratch) = (last(&q, 2)?, last(&x, 0)?, scratch.first_rows(1)?);
            }
            let Scratch {
                attended,
                gate_up,
                update,
                ..
            } = &scratch;
            let (k, v) = (
                past.narrow(1, 0, kv_heads)?,
                past.narrow(1, kv_heads, kv_heads)?,
            );
            let masking = layer.window.map_or(masking, |keys| masking.window(keys));
            q.attention_into(&k, &v, masking, &by_head(attended)?)?;
            layer.attention_out.forward_into(attended, update)?;
            let middle = x.add_rms_norm(update, norm(&layer.norm))?;

            layer.gate_up.forward_into(&middle.normalized, gate_up)?;
            let (gate, up) = (
                gate_up.narrow(1, 0, inner)?,
                gate_up.narrow(1, inner, inner)?,
            );
            let hidden = gate.gated(config.activation, &up)?;
            layer.down.forward_into(&hidden, update)?;
            let next_norm = norm(self.norm_before(index + 1));
            let end = middle.sum.add_rms_norm(update, next_norm)?;
            (x, normalized) = (end.sum, end.normalized);
        }
        Ok(last(&normalized, 0)?)
    }

    /// The weight of the norm before a layer, or after the last.
    fn norm_before(&self, layer: usize) -> &Tensor {
        let layer = self.layers.get(layer);
        layer.map_or(&self.norm, |layer| &layer.attention_norm)
    }
}

/// A view of the last slice along `axis`.
fn last(x: &Tensor, axis: usize) -> compute_dispatch::Result<Tensor> {
    x.narrow(axis, x.shape()[axis] - 1, 1)
}

impl Layer {
    fn load(config: &Config, weights: &Weights, index: usize) -> Result<Self> {
        let Config { width, inner, .. } = *config;
        let [q, kv] = [config.heads, config.kv_heads].map(|heads| heads * config.head_size);
        let norm = |name| weights.get(&format!("layers.{index}.{name}.weight"), &[width]);
        let project = |part: &str, names: &[(&str, usize)], inputs, has_bias| {
            let prefix = format!("layers.{index}.{part}");
            Projection::load(weights, &prefix, names, inputs, has_bias)
        };
        let qkv = [("q_proj", q), ("k_proj", kv), ("v_proj", kv)];
        let gate_up = [("gate_proj", inner), ("up_proj", inner)];
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            qkv: project("self_attn", &qkv, width, config.has_qkv_bias)?,
            window: config.window_of(index),
            attention_out: project("self_attn", &[("o_proj", width)], q, config.has_out_bias)?,
            norm: norm("post_attention_layernorm")?,
            gate_up: project("mlp", &gate_up, width, config.has_mlp_bias)?,
            down: project("mlp", &[("down_proj", width)], inner, config.has_mlp_bias)?,
        })
    }
}
