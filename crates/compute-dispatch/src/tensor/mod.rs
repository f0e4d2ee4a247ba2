//! The tensor type: making one, viewing it, and moving its data.

mod arange;
mod axis;
mod display;
mod join;
mod transfer;
mod view;

use std::fmt;

pub use axis::AxisIndex;
use compute_core::{Buffer, DType, Device, Error, Layout, Op, Result, TensorSpec};
pub(crate) use transfer::{check_count, host_vec};

/// An array on a device: a shared [`Buffer`], a dtype and a [`Layout`].
///
/// - **Clones and views share memory.** A write through one is seen through all;
///   [`Tensor::copy`] gives memory of its own.
/// - **It stays where it is.** Operands on different devices are an error, and only
///   [`Tensor::to_device`] and [`Tensor::copy_into`] move data between devices.
/// - **Most ops have two forms.** `op` returns a new contiguous tensor. `op_into` writes into its
///   last argument, which may be a view, or one of the inputs: those are read as they were before.
/// - **A GPU works asynchronously.** Reading a tensor waits for the ops before it.
///
/// Ops take f16, bf16, f32 and f64, and integers where they say so. None converts by itself.
///
/// ```
/// use compute_dispatch::{GeluForm, NormOptions, Tensor};
///
/// let device = compute_dispatch::device("auto")?;
/// let x = Tensor::from_slice(&device, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3])?;
/// let gram = x.matmul(&x.t()?)?;
/// assert_eq!(gram.to_vec::<f32>()?, [14.0, 32.0, 32.0, 77.0]);
///
/// let y = gram.layer_norm(NormOptions::new(1e-5))?;
/// y.gelu_into(GeluForm::Erf, &y)?;
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
///
/// # Errors
/// An op checks everything before it computes: [`Error::Shape`], [`Error::DType`],
/// [`Error::DeviceMismatch`], [`Error::InvalidArgument`] for an option out of range, and
/// [`Error::Overlap`] for an output that is broadcast. After that it can fail with
/// [`Error::OutOfMemory`], [`Error::Unsupported`] or an error of the device.
#[derive(Clone)]
pub struct Tensor {
    buffer: Buffer,
    spec: TensorSpec,
}

impl Tensor {
    /// A tensor of zeros.
    pub fn zeros(device: &Device, dtype: DType, shape: &[usize]) -> Result<Self> {
        let spec = TensorSpec::contiguous(dtype, shape)?;
        let buffer = device.alloc(spec.buffer_size())?;
        Ok(Self { buffer, spec })
    }

    /// Sees `buffer` as elements of `dtype` in any layout, with no copy.
    ///
    /// # Errors
    /// [`Error::OutOfBounds`] if the layout reaches past the buffer.
    pub fn from_buffer(buffer: Buffer, dtype: DType, layout: Layout) -> Result<Self> {
        let spec = TensorSpec::new(dtype, layout);
        check_fits(&spec, buffer.size())?;
        Ok(Self { buffer, spec })
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.buffer.device()
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.spec.dtype()
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.spec.shape()
    }

    /// The shape as an array: `let [batch, tokens, width] = x.dims()?`.
    ///
    /// # Errors
    /// [`Error::Shape`] unless the rank is `N`.
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        self.shape().try_into().map_err(|_| Error::Shape {
            op: "dims",
            detail: format!("{:?} does not have rank {N}", self.shape()),
        })
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.layout().rank()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout().len()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.layout().is_empty()
    }

    /// Where its elements lie in [`Tensor::buffer`].
    pub fn layout(&self) -> &Layout {
        self.spec.layout()
    }

    /// The memory that it shares with its clones and views.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Its dtype and layout together, as the ops of [`compute_core::op`] take them.
    pub fn spec(&self) -> TensorSpec {
        self.spec
    }

    /// A new contiguous tensor that holds anything, until an op overwrites it.
    pub(crate) fn unwritten(device: &Device, spec: TensorSpec) -> Result<Self> {
        let buffer = device.alloc_for_overwrite(spec.buffer_size())?;
        Ok(Self { buffer, spec })
    }

    /// What a new tensor of this dtype and shape looks like.
    pub(crate) fn new_spec(&self) -> TensorSpec {
        TensorSpec::new(self.dtype(), self.layout().to_contiguous())
    }

    /// Whether both are the same elements of the same memory.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.buffer == other.buffer && self.spec == other.spec
    }

    /// Runs an op with one output into a new tensor, which `spec` describes.
    #[inline]
    pub(crate) fn output_on(
        device: &Device,
        op: impl Into<Op>,
        inputs: &[&Buffer],
        spec: TensorSpec,
    ) -> Result<Self> {
        let buffer = device.run_new_single(&op.into(), inputs)?;
        Ok(Self { buffer, spec })
    }

    /// The same on this tensor's device.
    #[inline]
    pub(crate) fn output_of(
        &self,
        op: impl Into<Op>,
        inputs: &[&Buffer],
        spec: TensorSpec,
    ) -> Result<Self> {
        Self::output_on(self.device(), op, inputs, spec)
    }

    /// Runs `op` with this tensor as its output.
    pub(crate) fn receive(&self, op: impl Into<Op>, inputs: &[&Buffer]) -> Result<()> {
        self.device().run(&op.into(), inputs, &[&self.buffer])
    }
}

/// Checks that `size` bytes hold every element of `spec`.
pub(crate) fn check_fits(spec: &TensorSpec, size: usize) -> Result<()> {
    if spec.buffer_size() > size {
        return Err(Error::OutOfBounds {
            what: format!("the view {spec}"),
            needed: spec.buffer_size() as u128,
            size,
        });
    }
    Ok(())
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} on {})", self.spec, self.device())
    }
}
