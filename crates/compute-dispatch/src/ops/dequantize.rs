use compute_core::op::{BlockFormat, Dequantize};
use compute_core::{DType, Device, Error, Result, TensorSpec};

use crate::Tensor;

/// A matrix of weights that stays quantised in a device's memory: u8 blocks, and their format.
///
/// It is `[n, k]`, as a GGUF file and PyTorch's linear layers have it, and its rows are whole
/// blocks. Clones share memory. Multiply by it with [`Tensor::quantized_matmul`].
///
/// ```
/// use compute_dispatch::{BlockFormat, DType, QuantizedMatmulOptions, QuantizedTensor, Tensor, f16};
///
/// let device = compute_dispatch::device("cpu")?;
/// let block = [&f16::from_f32(0.5).to_le_bytes()[..], &[3; 32]].concat();
/// let w = QuantizedTensor::from_bytes(&device, BlockFormat::Q8_0, &block, &[1, 32])?;
/// assert_eq!(w.dequantize(DType::F32)?.to_vec::<f32>()?, [1.5; 32]);
///
/// let x = Tensor::from_slice(&device, &[2.0f32; 32], &[32])?;
/// let y = x.quantized_matmul(&w, QuantizedMatmulOptions::new())?;
/// assert_eq!(y.to_vec::<f32>()?, [96.0]);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct QuantizedTensor {
    format: BlockFormat,
    shape: [usize; 2],
    blocks: Tensor,
}

impl QuantizedTensor {
    /// Copies the blocks of `[n, k]` weights to `device`, from a tensor's bytes in a GGUF file.
    ///
    /// # Errors
    /// [`Error::Shape`] unless `shape` is `[n, k]`, a row is whole blocks, and `bytes` are those of `n` rows.
    pub fn from_bytes(
        device: &Device,
        format: BlockFormat,
        bytes: &[u8],
        shape: &[usize],
    ) -> Result<Self> {
        let &[n, k] = shape else {
            let (op, detail) = ("from_bytes", format!("the shape {shape:?} is not [n, k]"));
            return Err(Error::Shape { op, detail });
        };
        let blocks = Tensor::from_slice(device, bytes, &[n, format.row_bytes(k)?])?;
        Self::from_blocks(format, blocks)
    }

    /// Sees u8 `[n, bytes of a row]` as weights, with no copy.
    ///
    /// # Errors
    /// [`Error::DType`] or [`Error::Shape`] unless it is such a matrix, of whole blocks.
    pub fn from_blocks(format: BlockFormat, blocks: Tensor) -> Result<Self> {
        let shape = format.shape_of("from_blocks", &blocks.spec())?;
        Ok(Self {
            format,
            shape,
            blocks,
        })
    }

    /// The layout of its blocks.
    pub fn format(&self) -> BlockFormat {
        self.format
    }

    /// `[n, k]`, in weights.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its bytes. Narrow or move them, and give the result to [`QuantizedTensor::from_blocks`].
    pub fn blocks(&self) -> &Tensor {
        &self.blocks
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.blocks.device()
    }

    /// The weights as f16, bf16 or f32.
    pub fn dequantize(&self, dtype: DType) -> Result<Tensor> {
        let y = TensorSpec::contiguous(dtype, &self.shape)?;
        let op = Dequantize::new(self.format, self.blocks.spec(), y)?;
        self.blocks.output_of(op, &[self.blocks.buffer()], y)
    }

    /// Writes [`QuantizedTensor::dequantize`] into `out`.
    pub fn dequantize_into(&self, out: &Tensor) -> Result<()> {
        let op = Dequantize::new(self.format, self.blocks.spec(), out.spec())?;
        out.receive(op, &[self.blocks.buffer()])
    }

    /// [`Tensor::gather_rows`] of the weights as `dtype`. Only the chosen rows are dequantised.
    #[doc(alias = "embedding")]
    pub fn gather_rows(&self, indices: &Tensor, dtype: DType) -> Result<Tensor> {
        let shape = [indices.shape(), &self.shape[1..]].concat();
        let out = Tensor::unwritten(self.device(), TensorSpec::contiguous(dtype, &shape)?)?;
        self.gather_rows_into(indices, &out)?;
        Ok(out)
    }

    /// Writes [`QuantizedTensor::gather_rows`] into `out`.
    pub fn gather_rows_into(&self, indices: &Tensor, out: &Tensor) -> Result<()> {
        let ([_, k], count) = (self.shape, indices.len());
        out.check_result_shape("gather", &[indices.shape(), &[k]].concat())?;
        let spec = TensorSpec::contiguous(DType::U8, &[count, self.blocks.shape()[1]])?;
        let inputs = [self.blocks.buffer(), indices.buffer()];
        let device = out.device().handle_for(&inputs, &[out.buffer()])?;
        let chosen = Self::from_blocks(self.format, Tensor::unwritten(device, spec)?)?;
        let indices = indices.flattened(&[count])?;
        match self.blocks.gather_rows_into(&indices, &chosen.blocks) {
            // A bad index leaves blocks of zeros, which are weights of zero in every format.
            outcome @ (Ok(()) | Err(Error::IndexOutOfRange)) => out
                .write_as_matrix([count, k], |y| chosen.dequantize_into(y))
                .and(outcome),
            failed => failed,
        }
    }
}

impl Tensor {
    pub(super) fn check_result_shape(&self, op: &'static str, shape: &[usize]) -> Result<()> {
        if self.shape() != shape {
            let found = self.shape();
            let detail = format!("`out` has shape {found:?}, but must have {shape:?}");
            return Err(Error::Shape { op, detail });
        }
        Ok(())
    }

    /// Lets `write` fill it as a matrix, through a copy if no view can merge its axes.
    pub(super) fn write_as_matrix(
        &self,
        shape: [usize; 2],
        write: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        if let Ok(matrix) = self.reshape(&shape) {
            return write(&matrix);
        }
        let dense = TensorSpec::contiguous(self.dtype(), &shape)?;
        let matrix = Self::unwritten(self.device(), dense)?;
        write(&matrix)?;
        matrix.reshape(self.shape())?.copy_into(self)
    }
}
