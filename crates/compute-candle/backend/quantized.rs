//! Weights in GGUF's blocks. They are quantised on the host, as on candle's other backends, and
//! everything else happens on the device.

use compute_dispatch::{
    ActivationRounding, BlockFormat, DType, QuantizedMatmulOptions, QuantizedTensor, Tensor,
};

use super::{convert, unsupported, CudaDevice, CudaStorage};
use crate::backend::BackendStorage;
use crate::quantized::{GgmlDType, GgmlType, QStorage, QuantizedType};
use crate::{bail, CpuStorage, Layout, Result, Shape};

pub struct QCudaStorage {
    bytes: Tensor,
    dtype: GgmlDType,
    device: CudaDevice,
}

pub fn load_quantized<T: GgmlType>(device: &CudaDevice, blocks: &[T]) -> Result<QStorage> {
    // SAFETY: only candle calls this, with its own blocks: plain numbers with no padding between them.
    let bytes =
        unsafe { std::slice::from_raw_parts(blocks.as_ptr().cast::<u8>(), size_of_val(blocks)) };
    let bytes = Tensor::from_slice(device.compute(), bytes, &[bytes.len()])?;
    Ok(QStorage::Cuda(QCudaStorage {
        bytes,
        dtype: T::DTYPE,
        device: device.clone(),
    }))
}

impl QCudaStorage {
    pub fn zeros(device: &CudaDevice, count: usize, dtype: GgmlDType) -> Result<Self> {
        let size = count.div_ceil(dtype.block_size()) * dtype.type_size();
        Ok(Self {
            bytes: Tensor::zeros(device.compute(), DType::U8, &[size])?,
            dtype,
            device: device.clone(),
        })
    }

    pub fn dtype(&self) -> GgmlDType {
        self.dtype
    }

    pub fn device(&self) -> &CudaDevice {
        &self.device
    }

    pub fn storage_size_in_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn data(&self) -> Result<Vec<u8>> {
        Ok(self.bytes.to_bytes()?)
    }

    pub fn device_ptr(&self) -> Result<*const u8> {
        Err(unsupported("the address of a quantised tensor"))
    }

    pub fn quantize(&mut self, values: &CudaStorage) -> Result<()> {
        self.quantize_onto(&values.to_cpu_storage()?)
    }

    pub fn quantize_imatrix(
        &mut self,
        values: &CudaStorage,
        importance: &[f32],
        width: usize,
    ) -> Result<()> {
        self.quantize_imatrix_onto(&values.to_cpu_storage()?, importance, width)
    }

    pub fn quantize_onto(&mut self, values: &CpuStorage) -> Result<()> {
        self.quantize_by(values, |blocks, values| blocks.from_float(values))
    }

    pub fn quantize_imatrix_onto(
        &mut self,
        values: &CpuStorage,
        importance: &[f32],
        width: usize,
    ) -> Result<()> {
        self.quantize_by(values, |blocks, values| {
            blocks.from_float_imatrix(values, importance, width)
        })
    }

    fn quantize_by(
        &mut self,
        values: &CpuStorage,
        fill: impl FnOnce(&mut dyn QuantizedType, &[f32]),
    ) -> Result<()> {
        let values = values.as_slice::<f32>()?;
        let mut blocks = self.dtype.cpu_zeros(values.len());
        fill(&mut *blocks, values);
        // SAFETY: these are the bytes of `blocks`.
        let bytes =
            unsafe { std::slice::from_raw_parts(blocks.as_ptr(), blocks.storage_size_in_bytes()) };
        Ok(self.bytes.write_bytes(bytes)?)
    }

    pub fn dequantize(&self, count: usize) -> Result<CudaStorage> {
        self.all_as(count, DType::F32)
    }

    pub fn dequantize_f16(&self, count: usize) -> Result<CudaStorage> {
        self.all_as(count, DType::F16)
    }

    fn all_as(&self, count: usize, dtype: DType) -> Result<CudaStorage> {
        let blocks = self.rows(count / self.dtype.block_size(), self.dtype.block_size())?;
        Ok(self.device.storage(self.values(blocks, dtype)?))
    }

    pub fn embedding(
        &self,
        rows: usize,
        width: usize,
        indices: &CudaStorage,
        layout: &Layout,
    ) -> Result<CudaStorage> {
        let chosen = self
            .rows(rows, width)?
            .gather_rows(&indices.view(layout)?)?;
        Ok(self.device.storage(self.values(chosen, DType::F32)?))
    }

    pub fn fwd(
        &self,
        shape: &Shape,
        x: &CudaStorage,
        layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let ((rows, width), a) = (shape.dims2()?, x.view(layout)?);
        if a.shape().last() != Some(&width) {
            bail!(
                "a quantised matmul of {:?} by the transpose of {shape:?}",
                a.shape()
            );
        }
        let y = match self.format() {
            // candle's own backends round the activations to 8 bits too.
            Some(format) => {
                let options = QuantizedMatmulOptions::new().rounding(ActivationRounding::Bits8);
                a.quantized_matmul(
                    &QuantizedTensor::from_blocks(format, self.rows(rows, width)?)?,
                    options,
                )?
            }
            None => a.matmul(&self.values(self.rows(rows, width)?, a.dtype())?.t()?)?,
        };
        let shape = y.shape().into();
        Ok((self.device.storage(y), shape))
    }

    pub fn indexed_moe_forward(
        &self,
        _: &Shape,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        Err(unsupported("indexed_moe_forward"))
    }

    fn format(&self) -> Option<BlockFormat> {
        BlockFormat::from_gguf_type(self.dtype.to_u32())
    }

    /// The bytes of rows of `width` values.
    fn rows(&self, rows: usize, width: usize) -> Result<Tensor> {
        Ok(self.bytes.reshape(&[
            rows,
            width / self.dtype.block_size() * self.dtype.type_size(),
        ])?)
    }

    /// A new matrix of the values in `rows`, which fill their buffer.
    fn values(&self, rows: Tensor, dtype: DType) -> Result<Tensor> {
        if let Some(format) = self.format() {
            return Ok(QuantizedTensor::from_blocks(format, rows)?.dequantize(dtype)?);
        }
        let (len, size) = (self.dtype.block_size(), self.dtype.type_size());
        let (blocks, shape) = (rows.len() / size, [rows.dim(0)?, rows.dim(1)? / size * len]);
        let first_of_each = |stored: DType| {
            convert::strided(&rows, stored, 0, &[blocks, 1], &[size / stored.size(), 1])
        };
        // In both, a scale comes first, and signed bytes from byte 4 on.
        let scaled_bytes = |stored: DType| -> Result<Tensor> {
            let bytes = convert::strided(&rows, DType::U8, 4, &[blocks, len], &[size, 1])?;
            let signed = (&(&bytes + 128)?.cast(DType::F32)? - 128)?;
            Ok(signed.mul(&first_of_each(stored)?.cast(DType::F32)?)?)
        };
        let values = match self.dtype {
            GgmlDType::F32 => first_of_each(DType::F32)?,
            GgmlDType::F16 => first_of_each(DType::F16)?,
            GgmlDType::BF16 => first_of_each(DType::BF16)?,
            GgmlDType::Q8_1 => scaled_bytes(DType::F16)?,
            GgmlDType::Q8K => scaled_bytes(DType::F32)?,
            other => return Err(unsupported(format!("the format {other:?}"))),
        };
        let y = self.device.unwritten(dtype, &shape)?;
        values.reshape(&shape)?.cast_into(&y)?;
        Ok(y)
    }
}
