//! GPT-2, decoded greedily with a KV cache: one graph replay for each token.

use anyhow::{Result, ensure};
use compute_dispatch::{DType, Graph, Tensor};
use serde::Deserialize;

use crate::layers::{LayerNorm, Linear, activation, attend, mask_value};
use crate::weights::Weights;

/// The sizes of a model, as its `config.json` names them.
#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    vocab_size: usize,
    n_positions: usize,
    n_embd: usize,
    n_layer: usize,
    n_head: usize,
    n_inner: Option<usize>,
    activation_function: String,
    layer_norm_epsilon: f64,
    /// The token that stands between texts.
    pub eos_token_id: u32,
}

/// The model, with its weights on a device.
#[derive(Debug)]
pub struct Gpt2 {
    words: Tensor,
    positions: Tensor,
    blocks: Vec<Block>,
    norm: LayerNorm,
    heads: usize,
}

#[derive(Debug)]
struct Block {
    attention_norm: LayerNorm,
    qkv: Linear,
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
    graph: Option<Graph>,
    is_first: bool,
}

impl Gpt2 {
    /// Puts the model on the device of `weights`.
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let (width, heads) = (config.n_embd, config.n_head);
        let words = weights.get("wte.weight", &[config.vocab_size, width])?;
        ensure!(
            width > 0 && width.is_multiple_of(heads),
            "config.json has a width of {width}, which cannot be split among {heads} heads"
        );
        let inner = config.n_inner.unwrap_or(4 * width);
        let norm = |name: &str| LayerNorm::load(weights, name, width, config.layer_norm_epsilon);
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
                attention_out: linear("attn.c_proj", width, width)?,
                norm: norm(&format!("h.{index}.ln_2"))?,
                up: linear("mlp.c_fc", width, inner)?
                    .with(activation(&config.activation_function)?),
                down: linear("mlp.c_proj", inner, width)?,
            })
        };
        Ok(Self {
            words,
            positions: weights.get("wpe.weight", &[config.n_positions, width])?,
            blocks: (0..config.n_layer).map(block).collect::<Result<_>>()?,
            norm: norm("ln_f")?,
            heads,
        })
    }

    /// Reads `prompt`, leaving room for `new_tokens` more.
    pub fn decoder(&self, prompt: &[u32], new_tokens: usize) -> Result<Decoder<'_>> {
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
        Ok(Decoder {
            logits: self.forward(&tokens?, &positions?, &cache, &token)?,
            position: Tensor::zeros(device, DType::U32, &[1])?,
            model: self,
            cache,
            token,
            length,
            graph: None,
            is_first: true,
        })
    }

    /// Adds `tokens` to the cache, writes the likeliest next one to `next`, and gives the logits.
    fn forward(
        &self,
        tokens: &Tensor,
        positions: &Tensor,
        cache: &Cache,
        next: &Tensor,
    ) -> Result<Tensor> {
        let [_, width] = self.words.dims()?;
        // A view of [rows, width] as [heads, rows, size].
        let heads = |x: &Tensor| {
            let shape = [x.shape()[0], self.heads, width / self.heads];
            x.reshape(&shape)?.transpose(0, 1)
        };
        let mask = cache.masks.gather_rows(positions)?;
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
            attend([&q, &k, &v], Some(&mask), &heads(&attended)?)?;

            let input = block
                .norm
                .of_sum(&input.sum, &block.attention_out.forward(&attended)?)?;
            update = block.down.forward(&block.up.forward(&input.normalized)?)?;
            x = input.sum;
        }
        let last = |x: &Tensor| x.narrow(0, tokens.len() - 1, 1);
        let x = self.norm.of_sum(&last(&x)?, &last(&update)?)?.normalized;
        let logits = x.matmul(&self.words.t()?)?;
        logits.argmax_into(1, next)?;
        Ok(logits)
    }
}

impl Decoder<'_> {
    /// The likeliest next token, which becomes part of the text.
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
        let step = || self.model.forward(token, position, &self.cache, token);
        let (graph, logits) = token.device().record(step)?;
        (self.graph, self.logits) = (Some(graph), logits);
        Ok(())
    }
}
