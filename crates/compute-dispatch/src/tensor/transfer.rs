use compute_core::{DType, Device, Element, Error, Result, TensorSpec};

use super::Tensor;

/// Transfers. Host data is in row-major order, whatever the tensor's layout.
///
/// A typed transfer fails with [`Error::DType`] unless `T` is the tensor's dtype, and any transfer
/// with [`Error::Shape`] unless the host data has the tensor's size.
impl Tensor {
    /// Copies `data` to `device`.
    pub fn from_slice<T: Element>(device: &Device, data: &[T], shape: &[usize]) -> Result<Self> {
        let spec = TensorSpec::contiguous(T::DTYPE, shape)?;
        check_count("from_slice", &spec, data.len())?;
        Self::from_bytes(device, T::DTYPE, bytemuck::cast_slice(data), shape)
    }

    /// Copies elements of `dtype` to `device`. They are in the host's byte order, and need no
    /// alignment, so they can come straight from a file of weights.
    pub fn from_bytes(
        device: &Device,
        dtype: DType,
        bytes: &[u8],
        shape: &[usize],
    ) -> Result<Self> {
        let spec = TensorSpec::contiguous(dtype, shape)?;
        check_size("from_bytes", &spec, bytes.len())?;
        let buffer = device.upload(bytes)?;
        Ok(Self { buffer, spec })
    }

    /// Replaces the elements with `data`. This is how a [`Graph`](crate::Graph) gets new inputs.
    pub fn write<T: Element>(&self, data: &[T]) -> Result<()> {
        self.check_dtype::<T>("write")?;
        check_count("write", &self.spec, data.len())?;
        self.write_bytes(bytemuck::cast_slice(data))
    }

    /// Like [`Tensor::write`], from bytes as in [`Tensor::from_bytes`].
    pub fn write_bytes(&self, bytes: &[u8]) -> Result<()> {
        check_size("write_bytes", &self.spec, bytes.len())?;
        if self.layout().is_contiguous() {
            return self.buffer.write(self.byte_offset(), bytes);
        }
        Self::from_bytes(self.device(), self.dtype(), bytes, self.shape())?.copy_into(self)
    }

    /// Copies the elements to `data`, once the ops before are done.
    ///
    /// # Errors
    /// Also any error that those ops met, such as [`Error::IndexOutOfRange`] if this thread gave
    /// the index or this tensor came of it.
    pub fn read<T: Element>(&self, data: &mut [T]) -> Result<()> {
        self.check_dtype::<T>("read")?;
        check_count("read", &self.spec, data.len())?;
        self.read_unchecked(data)
    }

    /// Like [`Tensor::read`], into a new vector.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check_dtype::<T>("to_vec")?;
        let mut data = host_vec(self.len())?;
        self.read_unchecked(&mut data)?;
        Ok(data)
    }

    /// Like [`Tensor::to_vec`], as bytes in the host's order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = host_vec(self.len() * self.dtype().size())?;
        self.read_unchecked(&mut bytes)?;
        Ok(bytes)
    }

    /// Reads the value of a tensor that has exactly one element.
    #[doc(alias = "item")]
    pub fn to_scalar<T: Element>(&self) -> Result<T> {
        self.check_dtype::<T>("to_scalar")?;
        if self.len() != 1 {
            let detail = format!("{:?} has {} elements, not one", self.shape(), self.len());
            return Err(Error::Shape {
                op: "to_scalar",
                detail,
            });
        }
        let mut value = [T::zeroed()];
        self.read_unchecked(&mut value)?;
        Ok(value[0])
    }

    /// A contiguous copy on `device`; or, if it is there already, a clone that shares its memory.
    ///
    /// This is also how an input gets to the recorder of [`Device::record_parallel`].
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        if self.device() == device {
            let (buffer, spec) = (self.buffer.seen_through(device)?, self.spec);
            return Ok(Self { buffer, spec });
        }
        Self::from_bytes(device, self.dtype(), &self.to_bytes()?, self.shape())
    }

    fn read_unchecked<T: Element>(&self, data: &mut [T]) -> Result<()> {
        let source = self.contiguous()?;
        source.buffer.read(source.byte_offset(), data)
    }

    pub(crate) fn byte_offset(&self) -> usize {
        self.layout().offset() * self.dtype().size()
    }

    fn check_dtype<T: Element>(&self, op: &'static str) -> Result<()> {
        if T::DTYPE != self.dtype() {
            return Err(Error::DType {
                op,
                operand: "T",
                found: T::DTYPE,
                expected: format!("{}, like the tensor; `cast` converts", self.dtype()),
            });
        }
        Ok(())
    }
}

/// Zeros on the host, or an error where `vec!` would abort.
pub(crate) fn host_vec<T: Element>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory {
        device: "the host".into(),
        requested: len.saturating_mul(size_of::<T>()),
    })
}

/// Checks that host data of `count` elements has the size of `spec`.
pub(crate) fn check_count(op: &'static str, spec: &TensorSpec, count: usize) -> Result<()> {
    check_length(op, spec, "elements", spec.layout().len(), count)
}

fn check_size(op: &'static str, spec: &TensorSpec, size: usize) -> Result<()> {
    let needed = spec.layout().len() * spec.dtype().size();
    check_length(op, spec, "bytes", needed, size)
}

fn check_length(
    op: &'static str,
    spec: &TensorSpec,
    unit: &str,
    needed: usize,
    given: usize,
) -> Result<()> {
    if needed != given {
        let (dtype, shape) = (spec.dtype(), spec.shape());
        let detail = format!("{dtype} {shape:?} has {needed} {unit}, but the slice has {given}");
        return Err(Error::Shape { op, detail });
    }
    Ok(())
}
