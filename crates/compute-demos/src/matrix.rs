//! The weight of a linear layer, or a table of words.

use compute_dispatch::{DType, MatmulOptions, Result, Tensor};

/// `[outputs, inputs]`, on a device.
#[derive(Clone, Debug)]
pub struct Matrix(pub Tensor);

impl Matrix {
    /// Puts neighbours of one format one below the other.
    pub fn join(matrices: &[Self]) -> Result<Vec<Self>> {
        let tensors: Vec<_> = matrices.iter().map(|matrix| matrix.0.clone()).collect();
        Ok(vec![Self(stack(&tensors)?)])
    }

    /// The number of outputs.
    pub fn rows(&self) -> usize {
        self.0.shape()[0]
    }

    /// The rows that `indices` names.
    pub fn gather_rows(&self, indices: &Tensor, dtype: DType) -> Result<Tensor> {
        self.0.gather_rows(indices)?.cast(dtype)
    }

    /// Writes `x` times the transpose, plus any bias, into `out`, which may be f32 beside 16 bits.
    pub fn product_into(&self, x: &Tensor, bias: Option<&Tensor>, out: &Tensor) -> Result<()> {
        let mut options = bias
            .into_iter()
            .fold(MatmulOptions::new(), MatmulOptions::bias);
        if out.dtype() != x.dtype() {
            options = options.f32_output();
        }
        x.matmul_into(&self.0.t()?, options, out)
    }
}

/// Joins one tensor or more along their first axis.
pub fn stack(parts: &[Tensor]) -> Result<Tensor> {
    let first = &parts[0];
    if parts.len() == 1 {
        return Ok(first.clone());
    }
    let mut shape = first.shape().to_vec();
    shape[0] = parts.iter().map(|part| part.shape()[0]).sum();
    let whole = Tensor::zeros(first.device(), first.dtype(), &shape)?;
    let mut start = 0;
    for part in parts {
        part.copy_into(&whole.narrow(0, start, part.shape()[0])?)?;
        start += part.shape()[0];
    }
    Ok(whole)
}
