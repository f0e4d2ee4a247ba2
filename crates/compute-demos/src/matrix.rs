//! The weight of a linear layer, or a table of words, which may be quantised.

use compute_dispatch::{
    ActivationRounding, BlockFormat, DType, Device, MatmulOptions, QuantizedMatmulOptions,
    QuantizedTensor, Result, Tensor,
};

/// `[outputs, inputs]`, on a device.
#[derive(Clone, Debug)]
pub enum Matrix {
    /// In the dtype of the activations.
    Dense(Tensor),
    /// With how far its products may round their activations.
    Quantized(QuantizedTensor, ActivationRounding),
}

impl Matrix {
    /// Puts neighbours of one format one below the other.
    pub fn join(matrices: &[Self]) -> Result<Vec<Self>> {
        let join = |alike: &[Self]| {
            let parts: Vec<_> = alike.iter().map(|it| it.stored().clone()).collect();
            let whole = stack(&parts)?;
            Ok(match &alike[0] {
                Self::Dense(_) => Self::Dense(whole),
                Self::Quantized(first, rounding) => Self::Quantized(
                    QuantizedTensor::from_blocks(first.format(), whole)?,
                    *rounding,
                ),
            })
        };
        let runs = matrices.chunk_by(|a, b| a.format() == b.format());
        runs.map(join).collect()
    }

    /// The number of outputs.
    pub fn rows(&self) -> usize {
        self.stored().shape()[0]
    }

    /// The rows that `indices` names.
    pub fn gather_rows(&self, indices: &Tensor, dtype: DType) -> Result<Tensor> {
        match self {
            Self::Dense(table) => table.gather_rows(indices)?.cast(dtype),
            Self::Quantized(table, _) => table.gather_rows(indices, dtype),
        }
    }

    /// Writes `x` times the transpose, plus any bias, into `out`, which may be f32 beside 16 bits.
    pub fn product_into(&self, x: &Tensor, bias: Option<&Tensor>, out: &Tensor) -> Result<()> {
        let widens = out.dtype() != x.dtype();
        match self {
            Self::Dense(weight) => {
                let options = bias
                    .into_iter()
                    .fold(MatmulOptions::new(), MatmulOptions::bias);
                let options = options.f32_output(widens);
                x.matmul_into(&weight.t()?, options, out)
            }
            Self::Quantized(weight, rounding) => {
                let options = QuantizedMatmulOptions::new().rounding(*rounding);
                let options = bias.into_iter().fold(options, QuantizedMatmulOptions::bias);
                let options = options.f32_output(widens);
                x.quantized_matmul_into(weight, options, out)
            }
        }
    }

    /// The elements, or the bytes of the blocks.
    fn stored(&self) -> &Tensor {
        match self {
            Self::Dense(tensor) => tensor,
            Self::Quantized(tensor, _) => tensor.blocks(),
        }
    }

    fn format(&self) -> Option<BlockFormat> {
        match self {
            Self::Dense(_) => None,
            Self::Quantized(tensor, _) => Some(tensor.format()),
        }
    }
}

/// Blocks of the device's random numbers, with scales near 1e-4.
pub fn random_blocks(
    device: &Device,
    format: BlockFormat,
    [n, k]: [usize; 2],
) -> Result<QuantizedTensor> {
    let shape = [n, format.row_bytes(k)?];
    let bytes = Tensor::uniform(device, DType::F32, &shape, 0.0..256.0)?.cast(DType::U8)?;
    let blocks = bytes.reshape(&[bytes.len() / format.block_bytes(), format.block_bytes()])?;
    // The high byte of each f16.
    for start in format.scale_offsets() {
        blocks.narrow(1, start + 1, 1)?.fill(6u8)?;
    }
    QuantizedTensor::from_blocks(format, bytes)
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
