//! Tensors on the host.

use std::sync::Arc;

use bytemuck::pod_read_unaligned;
use compute_core::{DType, Error, Layout, Result, Scalar, TensorSpec};

/// Fills outputs, and all of an input's buffer but its elements. It makes a NaN in every float.
pub(crate) const UNWRITTEN: u8 = 0xff;

/// A view of shared bytes, which hold all that it reaches.
#[derive(Clone)]
pub(crate) struct Tensor {
    pub(crate) spec: TensorSpec,
    pub(crate) bytes: Arc<Vec<u8>>,
}

impl Tensor {
    pub(crate) fn new(spec: TensorSpec, bytes: Vec<u8>) -> Self {
        let bytes = Arc::new(bytes);
        Self { spec, bytes }
    }

    /// Rounds `values` to the dtype of `spec`, and makes them its buffer.
    pub(crate) fn of_values(spec: TensorSpec, values: &[f64]) -> Self {
        let dtype = spec.dtype();
        let mut bytes = Vec::with_capacity(values.len() * dtype.size());
        for &value in values {
            bytes.extend_from_slice(&Scalar::Float(value).to_bytes(dtype)[..dtype.size()]);
        }
        Self::new(spec, bytes)
    }

    pub(crate) fn view(&self, layout: Layout) -> Self {
        Self {
            spec: TensorSpec::new(self.spec.dtype(), layout),
            bytes: Arc::clone(&self.bytes),
        }
    }

    pub(crate) fn layout(&self) -> &Layout {
        self.spec.layout()
    }

    /// The bytes of each element, in row-major order.
    pub(crate) fn elements(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let size = self.spec.dtype().size();
        let positions = self.layout().offsets();
        positions.map(move |position| &self.bytes[position * size..][..size])
    }

    pub(crate) fn values(&self) -> Vec<f64> {
        let dtype = self.spec.dtype();
        self.elements().map(|bytes| widen(dtype, bytes)).collect()
    }

    /// The value at a row-major index.
    pub(crate) fn value(&self, index: usize) -> f64 {
        widen(self.spec.dtype(), self.element(index))
    }

    pub(crate) fn element(&self, index: usize) -> &[u8] {
        let (size, position) = (self.spec.dtype().size(), self.layout().offsets().nth(index));
        &self.bytes[position.expect("there is such an element") * size..][..size]
    }

    /// The values along the last axis, at the row-major `index` of the other axes.
    pub(crate) fn row(&self, index: usize) -> Vec<f64> {
        let (starts, width, stride) = self.layout().split_last_axis();
        let start = starts.offsets().nth(index).expect("there is such a row");
        let layout = Layout::new(start, &[width], &[stride]);
        self.view(layout.expect("a row lies within its tensor"))
            .values()
    }

    /// Writes the elements into `buffer`, where `layout` puts them.
    pub(crate) fn place(&self, layout: &Layout, buffer: &mut [u8]) {
        let is_repeated = |&axis: &usize| layout.strides()[axis] == 0 && layout.shape()[axis] > 1;
        if let Some(axis) = (0..layout.rank()).find(is_repeated) {
            let once = |layout: &Layout| layout.narrow(axis, 0, 1).expect("the axis is not empty");
            return self.view(once(self.layout())).place(&once(layout), buffer);
        }
        let size = self.spec.dtype().size();
        if layout.is_contiguous() && self.layout().is_contiguous() {
            let source = &self.bytes[self.layout().offset() * size..][..layout.len() * size];
            return buffer[layout.offset() * size..][..source.len()].copy_from_slice(source);
        }
        for (position, element) in layout.offsets().zip(self.elements()) {
            buffer[position * size..][..size].copy_from_slice(element);
        }
    }

    /// The elements in row-major order, with no gaps.
    pub(crate) fn dense_bytes(&self) -> Result<Vec<u8>> {
        let dense = dense(&self.spec);
        let mut bytes = filled(dense.buffer_size(), 0)?;
        self.place(dense.layout(), &mut bytes);
        Ok(bytes)
    }
}

pub(crate) fn dense(spec: &TensorSpec) -> TensorSpec {
    TensorSpec::new(spec.dtype(), spec.layout().to_contiguous())
}

/// An empty vector with room for `size` bytes.
pub(crate) fn reserved(size: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if bytes.try_reserve_exact(size).is_err() {
        return Err(Error::OutOfMemory {
            device: "the host".into(),
            requested: size,
        });
    }
    Ok(bytes)
}

pub(crate) fn filled(size: usize, byte: u8) -> Result<Vec<u8>> {
    let mut bytes = reserved(size)?;
    bytes.resize(size, byte);
    Ok(bytes)
}

pub(crate) fn scalar(dtype: DType, element: &[u8]) -> Scalar {
    Scalar::from_bytes(dtype, element).expect("an element is whole")
}

pub(crate) fn widen(dtype: DType, element: &[u8]) -> f64 {
    match dtype {
        DType::F32 => pod_read_unaligned::<f32>(element).into(),
        _ => scalar(dtype, element).to_f64(),
    }
}

/// An element in the form that [`Scalar::to_bytes`] gives.
pub(crate) fn padded(element: &[u8]) -> [u8; 8] {
    let mut bytes = [0; 8];
    bytes[..element.len()].copy_from_slice(element);
    bytes
}

/// An element with as many digits as tell it from its neighbours.
pub(crate) fn show(dtype: DType, element: &[u8]) -> String {
    match scalar(dtype, element) {
        Scalar::Int(value) => value.to_string(),
        value if dtype == DType::F64 => format!("{:?}", value.to_f64()),
        value => format!("{:?}", value.to_f64() as f32),
    }
}

/// The index along each axis of the element at a row-major `index`.
pub(crate) fn unravel(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut indices = shape.to_vec();
    for size in indices.iter_mut().rev() {
        (*size, index) = (index % *size, index / *size);
    }
    indices
}
