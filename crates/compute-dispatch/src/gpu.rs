//! What only a GPU has: kernels of your own, and memory shared with other libraries.
//!
//! A kernel takes tensors as its pointer arguments:
//!
//! ```
//! use compute_dispatch::gpu::KernelSource;
//! use compute_dispatch::{DType, Result, Tensor};
//!
//! const SQUARE: &str = r#"
//!     extern "C" __global__ void square(const float *x, float *y, u64 n) {
//!         u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;
//!         if (i < n) y[i] = x[i] * x[i];
//!     }"#;
//!
//! fn square(x: &Tensor) -> Result<Tensor> {
//!     let x = x.cast(DType::F32)?.contiguous()?;
//!     let y = Tensor::zeros(x.device(), DType::F32, x.shape())?;
//!     let source = KernelSource::new("square", SQUARE).with_prelude();
//!     let kernel = source.compile(x.device(), "square")?;
//!     let launch = kernel.launch([x.len().div_ceil(256), 1, 1], [256, 1, 1]);
//!     // SAFETY: both are contiguous f32 tensors of `n` elements, as `square` expects.
//!     unsafe { launch.input(&x).output(&y).value(x.len() as u64).run()? };
//!     Ok(y)
//! }
//! ```
//!
//! Another library's memory becomes a tensor through [`borrow_memory`] and
//! [`Tensor::from_buffer`].

use std::ffi::c_void;

pub use compute_gpu::{
    Kernel, KernelLaunch, KernelSource, KernelStats, KernelTensor, VendorReport, borrow_memory,
    kernel_stats, raw_stream,
};

use crate::{Result, Tensor};

impl<'a> From<&'a Tensor> for KernelTensor<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::new(tensor.buffer(), tensor.spec())
    }
}

/// The device's address of the element of `tensor` whose indices are all zero.
///
/// It is valid while the tensor's buffer lives. Ops are asynchronous, so use it on [`raw_stream`],
/// or after [`Device::synchronize`](crate::Device::synchronize). Work on any other stream must end
/// before the tensor is used or dropped.
///
/// # Errors
/// [`Error::Unsupported`](crate::Error::Unsupported) if the tensor is not on a GPU.
pub fn device_pointer(tensor: &Tensor) -> Result<*mut c_void> {
    let start = compute_gpu::device_pointer(tensor.buffer())?;
    Ok(start.wrapping_byte_add(tensor.byte_offset()))
}

/// What was found of each vendor that is built in: its libraries, and its cards or why there are
/// none. No card is opened.
///
/// ```
/// for report in compute_dispatch::gpu::reports() {
///     println!("{report:#?}");
/// }
/// ```
pub fn reports() -> Vec<VendorReport> {
    vec![
        #[cfg(feature = "rocm")]
        compute_rocm::report(),
        #[cfg(feature = "cuda")]
        compute_cuda::report(),
    ]
}
