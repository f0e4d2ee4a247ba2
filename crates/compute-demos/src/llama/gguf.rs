//! The form of a model, as a GGUF file gives it.

use anyhow::Result;
use compute_dispatch::Activation;
use serde_json::json;

use super::config::{Config, check_heads};
use super::frequencies::{DEFAULT_BASE, unscaled};
use crate::gguf::Gguf;

/// The settings of an architecture that are read here, or that change nothing.
const KNOWN: [&str; 20] = [
    "vocab_size",
    "context_length",
    "embedding_length",
    "feed_forward_length",
    "block_count",
    "expert_count",
    "expert_used_count",
    "attention.head_count",
    "attention.head_count_kv",
    "attention.key_length",
    "attention.value_length",
    "attention.layer_norm_rms_epsilon",
    "attention.causal",
    "attention.sliding_window",
    "rope.dimension_count",
    "rope.freq_base",
    "rope.scaling.type",
    "rope.scaling.factor",
    "rope.scaling.original_context_length",
    "rope.scaling.finetuned",
];

impl Config {
    /// Reads a file's metadata. Its list of tensors says which biases the model has.
    pub fn from_gguf(file: &Gguf) -> Result<Self> {
        let all = &file.settings;
        let architecture: String = all.need("general.architecture")?;
        // The rows of a `llama`'s queries and keys are stored so that RoPE pairs neighbours.
        let is_interleaved = match architecture.as_str() {
            "llama" => true,
            "qwen2" => false,
            _ => all.refuse("general.architecture")?,
        };
        let key = |name: &str| format!("{architecture}.{name}");
        all.refuse_others_under(&key(""), &KNOWN)?;

        let width = all.size(&key("embedding_length"))?;
        let heads = all.size(&key("attention.head_count"))?;
        let kv_heads = all.size_or(&key("attention.head_count_kv"), heads)?;
        let head_size = all.size_or(&key("attention.key_length"), width / heads)?;
        check_heads(heads, kv_heads, head_size)?;
        all.refuse_changes(&json!({
            key("expert_count"): 0, key("expert_used_count"): 0, key("attention.causal"): true,
            key("attention.value_length"): head_size, key("rope.dimension_count"): head_size,
        }))?;
        let layers = all.size(&key("block_count"))?;
        file.check_names(layers)?;
        let tokens: Vec<serde::de::IgnoredAny> = all.need("tokenizer.ggml.tokens")?;
        let has_bias = |parts: &[&str]| {
            parts
                .iter()
                .any(|part| file.has(&format!("blk.0.{part}.bias")))
        };
        Ok(Self {
            words: tokens.len(),
            context: all.size(&key("context_length"))?,
            width,
            inner: all.size(&key("feed_forward_length"))?,
            layers,
            heads,
            kv_heads,
            head_size,
            activation: Activation::Silu,
            eps: all.positive(&key("attention.layer_norm_rms_epsilon"))?,
            frequencies: frequencies(file, &key("rope"), head_size)?,
            is_interleaved,
            window: all
                .get(&key("attention.sliding_window"))?
                .filter(|&keys| keys > 0),
            first_windowed: 0,
            has_qkv_bias: has_bias(&["attn_q", "attn_k", "attn_v"]),
            has_out_bias: has_bias(&["attn_output"]),
            has_mlp_bias: has_bias(&["ffn_gate", "ffn_up", "ffn_down"]),
            is_tied: true,
        })
    }
}

/// Llama 3's scaling comes as a tensor, with a divisor for each frequency.
fn frequencies(file: &Gguf, rope: &str, size: usize) -> Result<Vec<f64>> {
    const DIVISORS: &str = "rope_freqs.weight";
    let (all, key) = (&file.settings, |name| format!("{rope}.{name}"));
    let factor = match all.get::<String>(&key("scaling.type"))?.as_deref() {
        Some("none") => 1.0,
        None | Some("linear") => all.positive_or(&key("scaling.factor"), 1.0)?,
        Some(_) => all.refuse(&key("scaling.type"))?,
    };
    let divisors = match file.has(DIVISORS) {
        true => file.factors(DIVISORS, size / 2)?,
        false => vec![1.0; size / 2],
    };
    let plain = unscaled(all.positive_or(&key("freq_base"), DEFAULT_BASE)?, size);
    let scale = |(frequency, divisor): (f64, f32)| frequency / factor / f64::from(divisor);
    Ok(plain.zip(divisors).map(scale).collect())
}
