//! candle-transformers' models, as it ships them.

use std::io::{Cursor, Read, Seek};

use candle_core::quantized::gguf_file::{self, Content, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Result, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{bert, llama, quantized_llama};
use serde_json::json;

use crate::weight;

/// The sizes of a Llama.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub layers: usize,
    pub width: usize,
    pub inner: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub vocabulary: usize,
}

impl Sizes {
    pub const TINY: Self = Self {
        layers: 2,
        width: 256,
        inner: 256,
        heads: 4,
        kv_heads: 2,
        vocabulary: 128,
    };
    pub const LLAMA_3_2_1B: Self = Self {
        layers: 16,
        width: 2048,
        inner: 8192,
        heads: 32,
        kv_heads: 8,
        vocabulary: 128_256,
    };

    pub fn config(self) -> llama::LlamaConfig {
        let config = json!({
            "num_hidden_layers": self.layers, "hidden_size": self.width, "intermediate_size": self.inner,
            "num_attention_heads": self.heads, "num_key_value_heads": self.kv_heads, "vocab_size": self.vocabulary,
            "rms_norm_eps": 1e-5, "max_position_embeddings": 4096, "tie_word_embeddings": true,
        });
        serde_json::from_value(config).expect("it has every field")
    }

    /// A file with seeded weights in `format`.
    pub fn gguf(self, format: GgmlDType) -> Result<Cursor<Vec<u8>>> {
        let Self { width, inner, .. } = self;
        let (size, number) = (width / self.heads, |number: usize| {
            Value::U32(number as u32)
        });
        let kv = size * self.kv_heads;
        let settings = [
            ("llama.block_count", &number(self.layers)),
            ("llama.embedding_length", &number(width)),
            ("llama.attention.head_count", &number(self.heads)),
            ("llama.attention.head_count_kv", &number(self.kv_heads)),
            ("llama.rope.dimension_count", &number(size)),
            ("llama.attention.layer_norm_rms_epsilon", &Value::F32(1e-5)),
        ];
        let quantized = |&(name, shape): &(&'static str, &[usize])| {
            let format = if shape.len() == 1 {
                GgmlDType::F32
            } else {
                format
            };
            Ok((
                name,
                QTensor::quantize(&weight(name, &shape.into(), &Device::Cpu)?, format)?,
            ))
        };
        let outer: [(_, &[usize]); 2] = [
            ("token_embd.weight", &[self.vocabulary, width]),
            ("output_norm.weight", &[width]),
        ];
        let layer: [(_, &[usize]); 9] = [
            ("attn_norm.weight", &[width]),
            ("attn_q.weight", &[width, width]),
            ("attn_k.weight", &[kv, width]),
            ("attn_v.weight", &[kv, width]),
            ("attn_output.weight", &[width, width]),
            ("ffn_norm.weight", &[width]),
            ("ffn_gate.weight", &[inner, width]),
            ("ffn_up.weight", &[inner, width]),
            ("ffn_down.weight", &[width, inner]),
        ];
        let outer = outer.iter().map(quantized).collect::<Result<Vec<_>>>()?;
        // Quantising is slow, so every layer has the same values.
        let layer = layer.iter().map(quantized).collect::<Result<Vec<_>>>()?;
        let mut named: Vec<_> = outer
            .iter()
            .map(|(name, tensor)| (name.to_string(), tensor))
            .collect();
        for number in 0..self.layers {
            named.extend(
                layer
                    .iter()
                    .map(|(name, tensor)| (format!("blk.{number}.{name}"), tensor)),
            );
        }
        let tensors: Vec<_> = named
            .iter()
            .map(|(name, tensor)| (name.as_str(), *tensor))
            .collect();
        let mut file = Cursor::new(Vec::new());
        gguf_file::write(&mut file, &settings, &tensors)?;
        file.rewind()?;
        Ok(file)
    }
}

/// From tokens and the position of the first, to the logits after the last. Position 0 starts anew.
pub type Decoder = Box<dyn FnMut(&Tensor, usize) -> Result<Tensor>>;

pub fn llama(config: llama::LlamaConfig, weights: VarBuilder) -> Result<Decoder> {
    let config = config.into_config(false);
    let empty = llama::Cache::new(true, weights.dtype(), &config, weights.device())?;
    let (model, mut cache) = (llama::Llama::load(weights, &config)?, empty.clone());
    Ok(Box::new(move |tokens, position| {
        if position == 0 {
            cache = empty.clone();
        }
        model.forward(tokens, position, &mut cache)
    }))
}

pub fn quantized_llama(mut file: impl Read + Seek, device: &Device) -> Result<Decoder> {
    let mut model =
        quantized_llama::ModelWeights::from_gguf(Content::read(&mut file)?, &mut file, device)?;
    Ok(Box::new(move |tokens, position| {
        model.forward(tokens, position)
    }))
}

/// MiniLM's is 6 layers of width 384.
pub fn bert_config(layers: usize, width: usize) -> bert::Config {
    bert::Config {
        num_hidden_layers: layers,
        hidden_size: width,
        intermediate_size: 4 * width,
        num_attention_heads: width / 32,
        ..bert::Config::default()
    }
}
