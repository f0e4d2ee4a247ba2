//! BERT as a sentence encoder, such as all-MiniLM-L6-v2.

use anyhow::{Result, ensure};
use compute_dispatch::{Activation, DeviceKind, Graph, SoftmaxOptions, Tensor};
use serde_json::json;

use crate::batch::Batch;
use crate::head::{Head, Pooling};
use crate::layers::{LayerNorm, Linear, activation, attend, check_heads};
use crate::settings::Settings;
use crate::weights::Weights;

/// The form of a model.
#[derive(Clone, Debug)]
pub struct Config {
    words: usize,
    /// The length of a token's vector.
    pub width: usize,
    layers: usize,
    heads: usize,
    inner: usize,
    positions: usize,
    types: usize,
    activation: Activation,
    eps: f64,
    is_causal: bool,
}

impl Config {
    /// Reads a `config.json`, with the defaults of transformers.
    pub fn read(config: &Settings) -> Result<Self> {
        let (width, heads) = (
            config.get_or("hidden_size", 768)?,
            config.get_or("num_attention_heads", 12)?,
        );
        check_heads(width, heads)?;
        let is_causal = config.get_or("is_decoder", false)?;
        config.refuse_changes(
            &json!({"position_embedding_type": "absolute", "is_causal": is_causal}),
        )?;
        Ok(Self {
            words: config.get_or("vocab_size", 30522)?,
            width,
            layers: config.get_or("num_hidden_layers", 12)?,
            heads,
            inner: config.get_or("intermediate_size", 3072)?,
            positions: config.get_or("max_position_embeddings", 512)?,
            types: config.get_or("type_vocab_size", 2)?,
            activation: activation(config, "hidden_act", "gelu")?,
            eps: config.get_or("layer_norm_eps", 1e-12)?,
            is_causal,
        })
    }
}

/// The encoder, with its weights on a device.
#[derive(Debug)]
pub struct Bert {
    words: Tensor,
    /// Each position's embedding plus that of token type 0, `[positions, width]`.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
    is_causal: bool,
    head: Head,
    recorded: Option<(Batch, Graph, Tensor)>,
}

#[derive(Debug)]
struct Layer {
    qkv: Linear,
    attention_out: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    norm: LayerNorm,
}

/// A batch of up to this many tokens runs as a graph on a GPU, since launches are most of its
/// time. A larger one does not: a graph would hold on to every layer's activations.
const GRAPH_TOKENS: usize = 2048;

impl Bert {
    /// Puts the model on the device of `weights`, with mean pooling.
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let (width, heads) = (config.width, config.heads);
        let table = |name, rows| weights.get(&format!("embeddings.{name}.weight"), &[rows, width]);
        let types = table("token_type_embeddings", config.types)?;
        let positions = table("position_embeddings", config.positions)?;
        let layer = |index| Layer::load(config, weights, &format!("encoder.layer.{index}"));
        let eps = config.eps;
        Ok(Self {
            head: Head::new(types.device(), Pooling::Mean, Vec::new(), width)?,
            words: table("word_embeddings", config.words)?,
            positions: positions.add(&types.index_axis(0, 0)?)?,
            norm: LayerNorm::load(weights, "embeddings.LayerNorm", width, eps)?,
            layers: (0..config.layers).map(layer).collect::<Result<_>>()?,
            heads,
            is_causal: config.is_causal,
            recorded: None,
        })
    }

    /// The same encoder under another head.
    pub fn with_head(self, head: Head) -> Self {
        Self {
            head,
            recorded: None,
            ..self
        }
    }

    /// The most tokens that a text may have.
    pub fn context(&self) -> usize {
        self.positions.shape()[0]
    }

    /// The length of a vector.
    pub fn width(&self) -> usize {
        self.head.width()
    }

    /// Checks that a text of `tokens` tokens fits the model.
    pub fn check_length(&self, tokens: usize) -> Result<()> {
        let context = self.context();
        ensure!(
            (1..=context).contains(&tokens),
            "it has {tokens} tokens, but the model's context takes 1 to {context}"
        );
        Ok(())
    }

    /// Writes the vector of each text into a row of `out`, which is f32 `[texts, width]`.
    pub fn embed_into(&mut self, texts: &[&[u32]], out: &Tensor) -> Result<()> {
        texts
            .iter()
            .try_for_each(|text| self.check_length(text.len()))?;
        let pooled = self.pooled(texts)?;
        Ok(self.head.finish_into(&pooled, out)?)
    }

    fn pooled(&mut self, texts: &[&[u32]]) -> Result<Tensor> {
        if let Some((batch, graph, pooled)) = &mut self.recorded
            && batch.fits(texts)
        {
            batch.write(texts, self.head.pooling)?;
            graph.replay()?;
            return Ok(pooled.clone());
        }
        let (device, mut batch) = (self.words.device(), Batch::new(texts, &self.words)?);
        batch.write(texts, self.head.pooling)?;
        if device.info().kind != DeviceKind::Gpu || batch.tokens.len() > GRAPH_TOKENS {
            return self.forward(&batch);
        }
        let (graph, pooled) = device.record(|| self.forward(&batch))?;
        self.recorded = Some((batch, graph, pooled.clone()));
        Ok(pooled)
    }

    fn forward(&self, batch: &Batch) -> Result<Tensor> {
        let ([length, texts], [_, width]) = (batch.tokens.dims()?, self.words.dims()?);
        let words = self.words.gather_rows(&batch.tokens)?;
        let positions = self.positions.narrow(0, 0, length)?.insert_axis(1)?;
        let embedded = self.norm.of_sum(&words, &positions)?.normalized;

        let mut x = embedded.reshape(&[length * texts, width])?;
        let (attended, size) = (&batch.attended, width / self.heads);
        let scale = (size as f64).powf(-0.5);
        let masking = SoftmaxOptions::new().causal(self.is_causal);
        let masking = batch.mask.iter().fold(masking, SoftmaxOptions::mask);
        for layer in &self.layers {
            let qkv = layer.qkv.forward(&x)?;
            // All of these are views, of shape [texts, heads, length, size].
            let qkv = qkv.reshape(&[length, texts, self.heads, 3, size])?;
            let part = |index| qkv.index_axis(3, index)?.permute(&[1, 2, 0, 3]);
            let out = attended.reshape(&[length, texts, self.heads, size])?;
            let out = out.permute(&[1, 2, 0, 3])?;
            attend([&part(0)?, &part(1)?, &part(2)?], scale, masking, &out)?;

            let update = layer.attention_out.forward(attended)?;
            x = layer.attention_norm.of_sum(&update, &x)?.normalized;
            let update = layer.down.forward(&layer.up.forward(&x)?)?;
            x = layer.norm.of_sum(&update, &x)?.normalized;
        }
        let rows = x.reshape(&[length, texts, width])?.transpose(0, 1)?;
        Ok(self.head.pooling.apply(&rows, &batch.shares)?)
    }
}

impl Layer {
    fn load(config: &Config, weights: &Weights, layer: &str) -> Result<Self> {
        let (width, inner) = (config.width, config.inner);
        let linear = |name: &str, inputs, outputs| -> Result<Linear> {
            let weight = weights.get(&format!("{layer}.{name}.weight"), &[outputs, inputs])?;
            Ok(Linear {
                weight: weight.t()?,
                bias: weights.get(&format!("{layer}.{name}.bias"), &[outputs])?,
                activation: None,
            })
        };
        let eps = config.eps;
        let norm = |name| LayerNorm::load(weights, &format!("{layer}.{name}"), width, eps);
        let part = |name| linear(&format!("attention.self.{name}"), width, width);
        let parts = [part("query")?, part("key")?, part("value")?];
        Ok(Self {
            qkv: fuse(&parts, config.heads)?,
            attention_out: linear("attention.output.dense", width, width)?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear("intermediate.dense", width, inner)?.with(config.activation),
            down: linear("output.dense", inner, width)?,
            norm: norm("output.LayerNorm")?,
        })
    }
}

/// One layer whose outputs are each head's query, key and value in turn.
fn fuse(parts: &[Linear; 3], heads: usize) -> Result<Linear> {
    let like = &parts[0].bias;
    let (width, size) = (like.len(), like.len() / heads);
    let weight = Tensor::zeros(like.device(), like.dtype(), &[heads, 3, size, width])?;
    let bias = Tensor::zeros(like.device(), like.dtype(), &[heads, 3, size])?;
    for (index, part) in parts.iter().enumerate() {
        let rows = part.weight.t()?.reshape(&[heads, size, width])?;
        rows.copy_into(&weight.index_axis(1, index)?)?;
        let shifts = part.bias.reshape(&[heads, size])?;
        shifts.copy_into(&bias.index_axis(1, index)?)?;
    }
    Ok(Linear {
        weight: weight.reshape(&[3 * width, width])?.t()?,
        bias: bias.reshape(&[3 * width])?,
        activation: None,
    })
}
