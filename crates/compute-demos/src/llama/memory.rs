//! The tensors that a pass reads and writes, beside the weights.

use anyhow::Result;
use compute_dispatch::{DType, Device, Tensor};

use super::config::Config;

/// What a text needs at each of its positions.
#[derive(Debug)]
pub struct Cache {
    /// For each layer, `[1, 2 * kv heads, capacity, size]`: the heads of keys, then those of values.
    pub layers: Vec<Tensor>,
    /// `[capacity, size / 2]`: RoPE's tables.
    pub cos: Tensor,
    pub sin: Tensor,
}

/// Tokens that are read together. All three are device data, so a graph can read any token.
#[derive(Debug)]
pub struct Input {
    pub tokens: Tensor,
    pub positions: Tensor,
    /// The length of the text, up to the last of these tokens.
    pub length: Tensor,
}

/// Memory that every layer uses again, with a row for each token that is read at once.
#[derive(Debug)]
pub struct Scratch {
    pub qkv: Tensor,
    pub attended: Tensor,
    pub gate_up: Tensor,
    /// What a layer's attention, and then its feed-forward part, adds to the residual stream.
    pub update: Tensor,
}

impl Cache {
    pub fn new(config: &Config, device: &Device, dtype: DType, capacity: usize) -> Result<Self> {
        let empty = |_| {
            Tensor::zeros(
                device,
                dtype,
                &[1, 2 * config.kv_heads, capacity, config.head_size],
            )
        };
        let layers = (0..config.layers).map(empty).collect::<Result<_, _>>()?;
        // Angles grow with the position, so they are made in f64, and the tables are always f32.
        let table = |function: fn(f64) -> f64| {
            let frequencies = &config.frequencies;
            let row = |at| {
                frequencies
                    .iter()
                    .map(move |f| function(at as f64 * f) as f32)
            };
            let values: Vec<f32> = (0..capacity).flat_map(row).collect();
            Tensor::from_slice(device, &values, &[capacity, frequencies.len()])
        };
        Ok(Self {
            layers,
            cos: table(f64::cos)?,
            sin: table(f64::sin)?,
        })
    }
}

impl Scratch {
    pub fn new(config: &Config, device: &Device, dtype: DType, tokens: usize) -> Result<Self> {
        let heads =
            |count: usize| Tensor::zeros(device, dtype, &[tokens, count * config.head_size]);
        Ok(Self {
            qkv: heads(config.heads + 2 * config.kv_heads)?,
            attended: heads(config.heads)?,
            gate_up: Tensor::zeros(device, dtype, &[tokens, 2 * config.inner])?,
            update: Tensor::zeros(device, dtype, &[tokens, config.width])?,
        })
    }

    pub fn first_rows(&self, count: usize) -> Result<Self> {
        Ok(Self {
            qkv: self.qkv.narrow(0, 0, count)?,
            attended: self.attended.narrow(0, 0, count)?,
            gate_up: self.gate_up.narrow(0, 0, count)?,
            update: self.update.narrow(0, 0, count)?,
        })
    }
}
