//! A program on ndarray that hands its heavy work to `compute-dispatch`, and keeps its arrays.

use compute_dispatch::ndarray::{ArrayExt, general_mat_mul};
use compute_dispatch::{GeluForm, NormOptions, Result};
use ndarray::{Array1, Array2, ArrayRef2};

/// The feed-forward half of a transformer layer. Weights are `[outputs, inputs]`.
#[derive(Debug)]
pub struct FeedForward {
    /// The weight of the norm.
    pub gain: Array1<f32>,
    /// Widens each row.
    pub up: Array2<f32>,
    /// Narrows it again.
    pub down: Array2<f32>,
}

impl FeedForward {
    /// Adds the layer's result to each row of `x`, which may be any view.
    pub fn update(&self, x: &mut ArrayRef2<f32>) -> Result<()> {
        let normalized = x.layer_norm(NormOptions::new(1e-5).weight(&self.gain))?;
        let hidden = normalized.matmul(&self.up.t())?.gelu(GeluForm::Tanh)?;
        general_mat_mul(1.0, &hidden, &self.down.t(), 1.0, x)?;
        Ok(())
    }
}
