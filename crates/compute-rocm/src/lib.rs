//! A ROCm backend for AMD GPUs that needs no SDK to build.
//!
//! HIP, hipRTC and rocBLAS are loaded when they are first needed, so a program that uses this
//! crate also starts on a machine without them. ROCm 5.2 to 7 is found through `ROCM_PATH`,
//! `HIP_PATH`, the loader's path and the standard folders.
//!
//! ```
//! match compute_rocm::device(0) {
//!     Ok(device) => {
//!         let buffer = device.upload(&[1.0_f32, 2.0])?;
//!         assert_eq!(buffer.to_vec::<f32>()?, [1.0, 2.0]);
//!     }
//!     // The error says what is missing, and what to do about it.
//!     Err(error) => println!("{error}"),
//! }
//! # Ok::<(), compute_core::Error>(())
//! ```
//!
//! It is tested on a simulator and against AMD's compiler, headers and rocBLAS, but has not run on
//! an AMD card. `compute check --quick --device rocm:0` checks it on yours.

mod abilities;
mod architecture;
mod blas;
mod compiler;
mod diagnosis;
mod driver;
mod ffi;
mod hip;
mod installation;
mod library;
mod platform;
mod tensile;
mod vendor;
mod version;

use compute_core::{Device, Result};
use compute_gpu::CompiledKernel;
use compute_gpu::Registry;
pub use compute_gpu::VendorReport;

static DEVICES: Registry = Registry::new(&vendor::Rocm);

/// The device `rocm:N`. The first call loads HIP and opens the card; later ones, from any thread,
/// give the same device. A call that failed may be retried.
///
/// # Errors
/// [`Error::Unavailable`](compute_core::Error::Unavailable) with the reason and the remedy, or
/// the failure of a HIP call.
pub fn device(ordinal: usize) -> Result<Device> {
    DEVICES.device(ordinal)
}

/// What there is of ROCm on this machine, or why there is nothing. It opens no device.
pub fn report() -> VendorReport {
    DEVICES.report()
}

/// Compiles a sample of every kernel family for an architecture such as `gfx942`. It needs hipRTC,
/// but no card.
///
/// # Errors
/// If hipRTC is missing, does not know the architecture, or refuses a kernel.
#[doc(hidden)]
pub fn compile_kernels(architecture: &str) -> Result<Vec<CompiledKernel>> {
    DEVICES.compile_kernels(architecture)
}
