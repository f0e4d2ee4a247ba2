//! A CUDA backend for NVIDIA GPUs that needs no SDK to build.
//!
//! The driver (CUDA 11.4 or later) and NVRTC are loaded when a device is first asked for, and
//! cuBLASLt at the first matmul. The kernels and the runtime are those of `compute-gpu`.
//!
//! ```
//! match compute_cuda::device(0) {
//!     Ok(device) => println!("{}", device.info().name),
//!     Err(why_not) => println!("{why_not}"),
//! }
//! ```

mod abilities;
mod api;
mod blas;
mod compiler;
mod driver;
mod early;
mod library;
mod vendor;

use compute_core::{Device, Result};
use compute_gpu::CompiledKernel;
use compute_gpu::Registry;
pub use compute_gpu::VendorReport;

static DEVICES: Registry = Registry::new(&vendor::Nvidia);

/// The device `cuda:N`, in its primary context. It is opened once, and every thread gets the same
/// one. After a failure the next call tries again.
///
/// # Errors
/// [`Error::Unavailable`](compute_core::Error::Unavailable) if the driver, NVRTC or the card is
/// missing, or the status of the CUDA call that failed.
pub fn device(ordinal: usize) -> Result<Device> {
    DEVICES.device(ordinal)
}

/// The CUDA libraries and cards that were found, with no context created.
pub fn report() -> VendorReport {
    DEVICES.report()
}

/// Cubins of a sample of every kernel family, for an architecture such as `sm_90`. Only NVRTC is
/// needed, not the driver.
///
/// # Errors
/// If there is no NVRTC that knows the architecture, or it refuses a kernel.
#[doc(hidden)]
pub fn compile_kernels(architecture: &str) -> Result<Vec<CompiledKernel>> {
    DEVICES.compile_kernels(architecture)
}
