//! The form of a model, and how a `config.json` gives it.

use anyhow::{Result, ensure};
use compute_dispatch::Activation;
use compute_dispatch::compute_core::op::Attention;
use serde_json::json;

use super::frequencies;
use crate::layers::activation;
use crate::settings::Settings;

/// The values of `model_type` that are in the family.
pub const MODEL_TYPES: [&str; 3] = ["llama", "mistral", "qwen2"];

/// The form of a model.
#[derive(Clone, Debug)]
pub struct Config {
    pub(super) words: usize,
    pub(super) context: usize,
    pub(super) width: usize,
    pub(super) inner: usize,
    pub(super) layers: usize,
    pub(super) heads: usize,
    pub(super) kv_heads: usize,
    pub(super) head_size: usize,
    pub(super) activation: Activation,
    pub(super) eps: f64,
    /// RoPE's, one for each pair of a head.
    pub(super) frequencies: Vec<f64>,
    /// Whether RoPE pairs neighbours, and not an element of each half.
    pub(super) is_interleaved: bool,
    /// How many keys a query sees, in the layers from `first_windowed` on.
    pub(super) window: Option<usize>,
    pub(super) first_windowed: usize,
    pub(super) has_qkv_bias: bool,
    pub(super) has_out_bias: bool,
    pub(super) has_mlp_bias: bool,
    /// Whether the words' embeddings may also give the logits.
    pub(super) is_tied: bool,
}

impl Config {
    /// Fills in what a `config.json` leaves out, as transformers does for its `model_type`.
    pub fn with_defaults(config: Settings) -> Result<Settings> {
        let defaults = match config.need::<String>("model_type")?.as_str() {
            "llama" => json!({
                "vocab_size": 32000, "intermediate_size": 11008, "max_position_embeddings": 2048,
                "bos_token_id": 1, "eos_token_id": 2,
            }),
            "mistral" => json!({
                "vocab_size": 32000, "intermediate_size": 14336, "max_position_embeddings": 131072,
                "num_key_value_heads": 8, "sliding_window": 4096,
                "bos_token_id": 1, "eos_token_id": 2,
            }),
            "qwen2" => json!({
                "vocab_size": 151936, "intermediate_size": 22016, "max_position_embeddings": 32768,
                "num_key_value_heads": 32, "sliding_window": 4096,
            }),
            _ => config.refuse("model_type")?,
        };
        let defaults = defaults.as_object().into_iter().flatten();
        Ok(defaults.fold(config, |config, (key, value)| {
            config.with_default(key, value.clone())
        }))
    }

    /// Reads a `config.json`.
    pub fn read(config: &Settings) -> Result<Self> {
        let config = &Self::with_defaults(config.clone())?;
        config.refuse_changes(&json!({"is_causal": true}))?;
        let width = config.size_or("hidden_size", 4096)?;
        let heads = config.size_or("num_attention_heads", 32)?;
        let kv_heads = config.size_or("num_key_value_heads", heads)?;
        let head_size = config.size_or("head_dim", width / heads)?;
        check_heads(heads, kv_heads, head_size)?;
        let mut form = Self {
            words: config.size("vocab_size")?,
            context: config.size("max_position_embeddings")?,
            width,
            inner: config.size("intermediate_size")?,
            layers: config.size_or("num_hidden_layers", 32)?,
            heads,
            kv_heads,
            head_size,
            activation: activation(config, "hidden_act", "silu")?,
            eps: config.positive_or("rms_norm_eps", 1e-6)?,
            frequencies: frequencies::read(config, head_size)?,
            is_interleaved: false,
            window: None,
            first_windowed: 0,
            has_qkv_bias: false,
            has_out_bias: false,
            has_mlp_bias: false,
            is_tied: config.get_or("tie_word_embeddings", false)?,
        };
        form.read_variant(config)?;
        form.check_layer_types(config)?;
        Ok(form)
    }

    /// The members of the family differ in their biases and windows.
    fn read_variant(&mut self, config: &Settings) -> Result<()> {
        match config.need::<String>("model_type")?.as_str() {
            "llama" => {
                config.refuse_changes(&json!({"sliding_window": null}))?;
                self.has_qkv_bias = config.get_or("attention_bias", false)?;
                self.has_out_bias = self.has_qkv_bias;
                self.has_mlp_bias = config.get_or("mlp_bias", false)?;
            }
            "qwen2" => {
                self.has_qkv_bias = true;
                if config.get_or("use_sliding_window", false)? {
                    self.window = config.optional_size("sliding_window")?;
                    self.first_windowed = config.get_or("max_window_layers", 28)?;
                }
            }
            _ => self.window = config.optional_size("sliding_window")?,
        }
        Ok(())
    }

    /// transformers saves a list of what the other settings imply. It may say nothing else.
    fn check_layer_types(&self, config: &Settings) -> Result<()> {
        let implied = |layer| match self.window_of(layer) {
            Some(_) => "sliding_attention",
            None => "full_attention",
        };
        match config.get::<Vec<String>>("layer_types")? {
            Some(types) if !types.iter().eq((0..self.layers).map(implied)) => {
                config.refuse("layer_types")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn window_of(&self, layer: usize) -> Option<usize> {
        self.window.filter(|_| layer >= self.first_windowed)
    }
}

/// Checks that RoPE and attention can take these heads.
pub(super) fn check_heads(heads: usize, kv_heads: usize, size: usize) -> Result<()> {
    let most = Attention::MAX_HEAD_SIZE;
    ensure!(
        size.is_multiple_of(2) && (2..=most).contains(&size),
        "the model's heads have a size of {size}, which must be even, and from 2 to {most}"
    );
    ensure!(
        heads.is_multiple_of(kv_heads),
        "the model's {heads} heads cannot be split among {kv_heads} heads of keys and values"
    );
    Ok(())
}
