//! GPT-2, decoded greedily with a KV cache: one graph replay for each token.

use anyhow::{Result, ensure};
use compute_dispatch::{Activation, DType, Graph, SoftmaxOptions, Tensor};
use serde_json::json;

use crate::choice::{Choice, Chooser};
use crate::layers::{LayerNorm, Linear, activation, attend, check_heads, mask_value};
use crate::settings::Settings;
use crate::weights::Weights;

/// The token that ends a text, unless `config.json` names another.
pub const END_OF_TEXT: u32 = 50256;

/// The form of a model.
#[derive(Clone, Debug)]
pub struct Config {
    words: usize,
    positions: usize,
    width: usize,
    blocks: usize,
    heads: usize,
    inner: Option<usize>,
    activation: Activation,
    eps: f64,
    /// Whether attention's scores are divided by the root of a head's size.
    scales_by_size: bool,
    /// Whether they are divided by the number of their block.
    scales_by_block: bool,
    /// Whether the words' embeddings may also give the logits.
    is_tied: bool,
}

impl Config {
    /// Reads a `config.json`, with the defaults of transformers.
    pub fn read(config: &Settings) -> Result<Self> {
        config.refuse_changes(&json!({"is_causal": true}))?;
        // The name that other models have for a size overrides GPT-2's own.
        let size = |common, own, default| config.get_or(common, config.get_or(own, default)?);
        Ok(Self {
            words: config.get_or("vocab_size", 50257)?,
            positions: size("max_position_embeddings", "n_positions", 1024)?,
            width: size("hidden_size", "n_embd", 768)?,
            blocks: size("num_hidden_layers", "n_layer", 12)?,
            heads: size("num_attention_heads", "n_head", 12)?,
            inner: config.get("n_inner")?,
            activation: activation(config, "activation_function", "gelu_new")?,
            eps: config.get_or("layer_norm_epsilon", 1e-5)?,
            scales_by_size: config.get_or("scale_attn_weights", true)?,
            scales_by_block: config.get_or("scale_attn_by_inverse_layer_idx", false)?,
            is_tied: config.get_or("tie_word_embeddings", true)?,
        })
    }

    /// The factor of attention's scores in a block.
    fn scale(&self, block: usize) -> f64 {
        let size = if self.scales_by_size {
            self.width / self.heads
        } else {
            1
        };
        let number = if self.scales_by_block { block + 1 } else { 1 };
        (size as f64).powf(-0.5) / number as f64
    }
}

/// The model, with its weights on a device.
#[derive(Debug)]
pub struct Gpt2 {
    words: Tensor,
    /// The rows that give the logits; as a rule, `words` itself.
    outputs: Tensor,
    positions: Tensor,
    blocks: Vec<Block>,
    norm: LayerNorm,
    heads: usize,
}

#[derive(Debug)]
struct Block {
    attention_norm: LayerNorm,
    qkv: Linear,
    scale: f64,
    attention_out: Linear,
    norm: LayerNorm,
    up: Linear,
    down: Linear,
}

/// The state of one text. Its size is fixed and positions are device data, so every step after the
/// prompt is the same ops on the same memory.
#[derive(Debug)]
struct Cache {
    /// For each block, `[capacity, 2 * width]`: each position's keys, then its values.
    blocks: Vec<Tensor>,
    /// `[capacity, capacity]`: row `i` hides what comes after position `i`.
    masks: Tensor,
}

/// Continues one text, a token at a time.
#[derive(Debug)]
pub struct Decoder<'a> {
    model: &'a Gpt2,
    cache: Cache,
    /// The latest token, which a step reads and then replaces; and its position.
    token: Tensor,
    position: Tensor,
    length: usize,
    logits: Tensor,
    chooser: Chooser,
    graph: Option<Graph>,
    is_first: bool,
}

impl Gpt2 {
    /// Puts the model on the device of `weights`.
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let (width, heads) = (config.width, config.heads);
        let table = |name| weights.get(name, &[config.words, width]);
        // A tied model may be saved with either table. With both, transformers unties it.
        let (words, outputs) = match (weights.has("wte.weight"), weights.has("lm_head.weight")) {
            (_, false) if config.is_tied => (table("wte.weight")?, None),
            (false, true) if config.is_tied => (table("lm_head.weight")?, None),
            _ => (table("wte.weight")?, Some(table("lm_head.weight")?)),
        };
        check_heads(width, heads)?;
        let inner = config.inner.unwrap_or(4 * width);
        let norm = |name: &str| LayerNorm::load(weights, name, width, config.eps);
        let block = |index| {
            let linear = |name, inputs, outputs| -> Result<Linear> {
                let weight =
                    weights.get(&format!("h.{index}.{name}.weight"), &[inputs, outputs])?;
                Ok(Linear {
                    // Stored transposed, each output of a step is a dot product of adjacent values.
                    weight: weight.t()?.contiguous()?.t()?,
                    bias: weights.get(&format!("h.{index}.{name}.bias"), &[outputs])?,
                    activation: None,
                })
            };
            Ok(Block {
                attention_norm: norm(&format!("h.{index}.ln_1"))?,
                qkv: linear("attn.c_attn", width, 3 * width)?,
                scale: config.scale(index),
                attention_out: linear("attn.c_proj", width, width)?,
                norm: norm(&format!("h.{index}.ln_2"))?,
                up: linear("mlp.c_fc", width, inner)?.with(config.activation),
                down: linear("mlp.c_proj", inner, width)?,
            })
        };
        Ok(Self {
            outputs: outputs.unwrap_or_else(|| words.clone()),
            words,
            positions: weights.get("wpe.weight", &[config.positions, width])?,
            blocks: (0..config.blocks).map(block).collect::<Result<_>>()?,
            norm: norm("ln_f")?,
            heads,
        })
    }

    /// Reads `prompt`, leaving room for `new_tokens` more.
    pub fn decoder(
        &self,
        prompt: &[u32],
        new_tokens: usize,
        choice: Choice,
    ) -> Result<Decoder<'_>> {
        let (device, dtype) = (self.words.device(), self.words.dtype());
        let ([context, width], length) = (self.positions.dims()?, prompt.len());
        ensure!(length > 0, "the prompt has no tokens");
        ensure!(
            length.saturating_add(new_tokens) <= context,
            "a prompt of {length} tokens and {new_tokens} new ones are past the model's context of {context}"
        );
        // A multiple of 8 keeps the rows of the scores aligned for wide loads.
        let capacity = (length + new_tokens).next_multiple_of(8).min(context);
        let mask = |row| (0..capacity).map(move |column| mask_value(column <= row));
        let masks: Vec<f32> = (0..capacity).flat_map(mask).collect();
        let empty = |_| Tensor::zeros(device, dtype, &[capacity, 2 * width]);
        let cache = Cache {
            blocks: self.blocks.iter().map(empty).collect::<Result<_, _>>()?,
            masks: Tensor::from_slice(device, &masks, &[capacity, capacity])?,
        };

        let positions: Vec<u32> = (0..).take(length).collect();
        let [tokens, positions] =
            [prompt, &positions].map(|x| Tensor::from_slice(device, x, &[length]));
        let token = Tensor::zeros(device, DType::U32, &[1])?;
        let chooser = Chooser::new(choice, device, self.outputs.shape()[0])?;
        Ok(Decoder {
            logits: self.forward(&tokens?, &positions?, &cache, &chooser, &token)?,
            chooser,
            position: Tensor::zeros(device, DType::U32, &[1])?,
            model: self,
            cache,
            token,
            length,
            graph: None,
            is_first: true,
        })
    }

    /// Adds `tokens` to the cache, writes the next one to `next`, and gives the logits.
    fn forward(
        &self,
        tokens: &Tensor,
        positions: &Tensor,
        cache: &Cache,
        chooser: &Chooser,
        next: &Tensor,
    ) -> Result<Tensor> {
        let [_, width] = self.words.dims()?;
        // A view of [rows, width] as [heads, rows, size].
        let heads = |x: &Tensor| {
            let shape = [x.shape()[0], self.heads, width / self.heads];
            x.reshape(&shape)?.transpose(0, 1)
        };
        let mask = cache.masks.gather_rows(positions)?;
        let masking = SoftmaxOptions::new().mask(&mask);
        // Each norm also adds the last update to the residual stream `x`.
        let mut x = self.words.gather_rows(tokens)?;
        let mut update = self.positions.gather_rows(positions)?;
        let attended = Tensor::zeros(x.device(), x.dtype(), x.shape())?;
        for (block, past) in self.blocks.iter().zip(&cache.blocks) {
            let input = block.attention_norm.of_sum(&x, &update)?;
            let qkv = block.qkv.forward(&input.normalized)?;
            qkv.narrow(1, width, 2 * width)?
                .scatter_rows_into(positions, past)?;
            let q = heads(&qkv.narrow(1, 0, width)?)?;
            let k = heads(&past.narrow(1, 0, width)?)?;
            let v = heads(&past.narrow(1, width, width)?)?;
            attend([&q, &k, &v], block.scale, masking, &heads(&attended)?)?;

            let input = block
                .norm
                .of_sum(&input.sum, &block.attention_out.forward(&attended)?)?;
            update = block.down.forward(&block.up.forward(&input.normalized)?)?;
            x = input.sum;
        }
        let last = |x: &Tensor| x.narrow(0, tokens.len() - 1, 1);
        let x = self.norm.of_sum(&last(&x)?, &last(&update)?)?.normalized;
        let logits = x.matmul(&self.outputs.t()?)?;
        chooser.note(tokens)?;
        chooser.choose_into(&logits, next)?;
        Ok(logits)
    }
}

impl Decoder<'_> {
    /// The next token, which becomes part of the text.
    pub fn next_token(&mut self) -> Result<u32> {
        // Reading the prompt has already chosen the first.
        if !std::mem::take(&mut self.is_first) {
            self.step()?;
        }
        Ok(self.token.to_scalar()?)
    }

    /// The logits that the latest token was chosen from.
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.logits.cast(DType::F32)?.to_vec()?)
    }

    /// The largest of those logits, which is NaN if any is.
    pub fn best_logit(&self) -> Result<f32> {
        Ok(self.logits.max(1)?.cast(DType::F32)?.to_scalar()?)
    }

    fn step(&mut self) -> Result<()> {
        let capacity = self.cache.masks.shape()[0];
        ensure!(
            self.length < capacity,
            "the cache of {capacity} tokens is full"
        );
        self.position.write(&[u32::try_from(self.length)?])?;
        self.length += 1;
        if let Some(graph) = &self.graph {
            return Ok(graph.replay()?);
        }
        let (token, position) = (&self.token, &self.position);
        let step = || {
            self.model
                .forward(token, position, &self.cache, &self.chooser, token)
        };
        let (graph, logits) = token.device().record(step)?;
        (self.graph, self.logits) = (Some(graph), logits);
        Ok(())
    }
}
