//! BERT as a sentence encoder, such as all-MiniLM-L6-v2: masked mean pooling, then unit length.

use anyhow::{Result, ensure};
use compute_dispatch::{DType, DeviceKind, Graph, NormOptions, Tensor};
use serde::Deserialize;

use crate::layers::{LayerNorm, Linear, activation, attend, mask_value};
use crate::weights::Weights;

/// The sizes of a model, as its `config.json` names them.
#[derive(Clone, Debug, Deserialize)]
pub struct Config {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    hidden_act: String,
    layer_norm_eps: f64,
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
    /// RMSNorm gives a length of `sqrt(width)`, which this weight turns into 1.
    to_unit_length: Tensor,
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

/// Texts padded to one length.
#[derive(Debug)]
struct Batch {
    /// `[length, texts]`. With the position outermost, the heads of all the texts are evenly
    /// spaced, so that attention is one strided batch.
    tokens: Tensor,
    /// `[texts, 1, 1, length]`: hides the padding, if there is any.
    mask: Option<Tensor>,
    /// `[texts, 1, length]`: the weight of each token in its text's mean.
    shares: Tensor,
    /// The lengths of the texts that `mask` and `shares` were made for.
    lengths: Vec<usize>,
    /// Where every layer's attention writes, `[length * texts, width]`.
    attended: Tensor,
}

/// A batch of up to this many tokens runs as a graph on a GPU, since launches are most of its
/// time. A larger one does not: a graph would hold on to every layer's activations.
const GRAPH_TOKENS: usize = 2048;

impl Bert {
    /// Puts the model on the device of `weights`.
    pub fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        ensure!(
            width > 0 && width.is_multiple_of(heads),
            "config.json has a width of {width}, which cannot be split among {heads} heads"
        );
        let table = |name, rows| weights.get(&format!("embeddings.{name}.weight"), &[rows, width]);
        let types = table("token_type_embeddings", config.type_vocab_size)?;
        let positions = table("position_embeddings", config.max_position_embeddings)?;
        let layer = |index| Layer::load(config, weights, &format!("encoder.layer.{index}"));
        let eps = config.layer_norm_eps;
        let scale = (width as f64).powf(-0.5);
        Ok(Self {
            to_unit_length: Tensor::full(types.device(), DType::F32, &[width], scale)?,
            words: table("word_embeddings", config.vocab_size)?,
            positions: positions.add(&types.index_axis(0, 0)?)?,
            norm: LayerNorm::load(weights, "embeddings.LayerNorm", width, eps)?,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            heads,
            recorded: None,
        })
    }

    /// The length of a vector.
    pub fn width(&self) -> usize {
        self.words.shape()[1]
    }

    /// Checks that a text of `tokens` tokens fits the model.
    pub fn check_length(&self, tokens: usize) -> Result<()> {
        let context = self.positions.shape()[0];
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
        let means = self.means(texts)?.cast(DType::F32)?;
        let options = NormOptions::new(1e-24).weight(&self.to_unit_length);
        Ok(means.rms_norm_into(options, out)?)
    }

    fn means(&mut self, texts: &[&[u32]]) -> Result<Tensor> {
        if let Some((batch, graph, means)) = &mut self.recorded
            && batch.fits(texts)
        {
            batch.write(texts)?;
            graph.replay()?;
            return Ok(means.clone());
        }
        let (device, batch) = (self.words.device(), Batch::new(texts, &self.words)?);
        if device.info().kind != DeviceKind::Gpu || batch.tokens.len() > GRAPH_TOKENS {
            return self.forward(&batch);
        }
        let (graph, means) = device.record(|| self.forward(&batch))?;
        self.recorded = Some((batch, graph, means.clone()));
        Ok(means)
    }

    fn forward(&self, batch: &Batch) -> Result<Tensor> {
        let ([length, texts], width) = (batch.tokens.dims()?, self.width());
        let words = self.words.gather_rows(&batch.tokens)?;
        let positions = self.positions.narrow(0, 0, length)?.insert_axis(1)?;
        let embedded = self.norm.of_sum(&words, &positions)?.normalized;

        let mut x = embedded.reshape(&[length * texts, width])?;
        let (attended, mask) = (&batch.attended, batch.mask.as_ref());
        for layer in &self.layers {
            let size = width / self.heads;
            let qkv = layer.qkv.forward(&x)?;
            // All of these are views, of shape [texts, heads, length, size].
            let qkv = qkv.reshape(&[length, texts, self.heads, 3, size])?;
            let part = |index| qkv.index_axis(3, index)?.permute(&[1, 2, 0, 3]);
            let out = attended.reshape(&[length, texts, self.heads, size])?;
            let out = out.permute(&[1, 2, 0, 3])?;
            attend([&part(0)?, &part(1)?, &part(2)?], mask, &out)?;

            let update = layer.attention_out.forward(attended)?;
            x = layer.attention_norm.of_sum(&update, &x)?.normalized;
            let update = layer.down.forward(&layer.up.forward(&x)?)?;
            x = layer.norm.of_sum(&update, &x)?.normalized;
        }
        let rows = x.reshape(&[length, texts, width])?.transpose(0, 1)?;
        Ok(batch.shares.matmul(&rows)?.index_axis(1, 0)?)
    }
}

/// The length that `texts` are padded to, and whether any of them is shorter.
fn padding(texts: &[&[u32]]) -> (usize, bool) {
    let length = texts.iter().map(|text| text.len()).max().unwrap_or(1);
    (length, texts.iter().any(|text| text.len() < length))
}

impl Batch {
    /// A batch on the device of the embeddings `words`.
    fn new(texts: &[&[u32]], words: &Tensor) -> Result<Self> {
        let ((length, is_padded), count) = (padding(texts), texts.len());
        let zeros = |dtype, shape: &[usize]| Tensor::zeros(words.device(), dtype, shape);
        let mask = is_padded.then(|| zeros(DType::F32, &[count, 1, 1, length]));
        let mut batch = Self {
            tokens: zeros(DType::U32, &[length, count])?,
            mask: mask.transpose()?,
            shares: zeros(words.dtype(), &[count, 1, length])?,
            lengths: Vec::new(),
            attended: zeros(words.dtype(), &[length * count, words.shape()[1]])?,
        };
        batch.write(texts)?;
        Ok(batch)
    }

    fn fits(&self, texts: &[&[u32]]) -> bool {
        let (length, is_padded) = padding(texts);
        self.tokens.shape() == [length, texts.len()] && (self.mask.is_some() || !is_padded)
    }

    fn write(&mut self, texts: &[&[u32]]) -> Result<()> {
        let positions = 0..self.tokens.shape()[0];
        let row = |position| {
            texts
                .iter()
                .map(move |text| *text.get(position).unwrap_or(&0))
        };
        let tokens: Vec<u32> = positions.clone().flat_map(row).collect();
        self.tokens.write(&tokens)?;

        let lengths: Vec<usize> = texts.iter().map(|text| text.len()).collect();
        if lengths != self.lengths {
            let row = |&length| positions.clone().map(move |at| mask_value(at < length));
            let mask: Vec<f32> = lengths.iter().flat_map(row).collect();
            if let Some(tensor) = &self.mask {
                tensor.write(&mask)?;
            }
            // The softmax of the mask is 1 / length at each real token.
            let mask = Tensor::from_slice(self.shares.device(), &mask, self.shares.shape())?;
            mask.softmax()?.cast_into(&self.shares)?;
            self.lengths = lengths;
        }
        Ok(())
    }
}

impl Layer {
    fn load(config: &Config, weights: &Weights, layer: &str) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let linear = |name: &str, inputs, outputs| -> Result<Linear> {
            let weight = weights.get(&format!("{layer}.{name}.weight"), &[outputs, inputs])?;
            Ok(Linear {
                weight: weight.t()?,
                bias: weights.get(&format!("{layer}.{name}.bias"), &[outputs])?,
                activation: None,
            })
        };
        let eps = config.layer_norm_eps;
        let norm = |name| LayerNorm::load(weights, &format!("{layer}.{name}"), width, eps);
        let part = |name| linear(&format!("attention.self.{name}"), width, width);
        let parts = [part("query")?, part("key")?, part("value")?];
        Ok(Self {
            qkv: fuse(&parts, config.num_attention_heads)?,
            attention_out: linear("attention.output.dense", width, width)?,
            attention_norm: norm("attention.output.LayerNorm")?,
            up: linear("intermediate.dense", width, inner)?.with(activation(&config.hidden_act)?),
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
