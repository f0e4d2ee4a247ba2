//! Linear layers that read the same input, joined so that they take one matmul.

use anyhow::Result;
use compute_dispatch::Tensor;

use crate::matrix::{Matrix, stack};
use crate::weights::Weights;

/// Gives the outputs of its layers side by side.
#[derive(Debug)]
pub struct Projection {
    /// Just one, unless the layers are stored in different formats.
    matrices: Vec<Matrix>,
    bias: Option<Tensor>,
}

impl Projection {
    /// Each of `layers` is a name under `prefix`, with its number of outputs.
    pub fn load(
        weights: &Weights,
        prefix: &str,
        layers: &[(&str, usize)],
        inputs: usize,
        has_bias: bool,
    ) -> Result<Self> {
        let (mut matrices, mut biases) = (Vec::new(), Vec::new());
        for &(name, outputs) in layers {
            matrices.push(weights.matrix(&format!("{prefix}.{name}.weight"), [outputs, inputs])?);
            if has_bias {
                biases.push(weights.get(&format!("{prefix}.{name}.bias"), &[outputs])?);
            }
        }
        Ok(Self {
            matrices: Matrix::join(&matrices)?,
            bias: has_bias.then(|| stack(&biases)).transpose()?,
        })
    }

    /// `x` is `[tokens, inputs]`, and `out` is `[tokens, all outputs]`.
    pub fn forward_into(&self, x: &Tensor, out: &Tensor) -> Result<()> {
        let mut start = 0;
        for matrix in &self.matrices {
            let rows = matrix.rows();
            let bias = self.bias.as_ref().map(|bias| bias.narrow(0, start, rows));
            matrix.product_into(x, bias.transpose()?.as_ref(), &out.narrow(1, start, rows)?)?;
            start += rows;
        }
        Ok(())
    }
}
