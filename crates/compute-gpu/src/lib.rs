//! The kernels and device runtime that the ROCm and CUDA backends share.
//!
//! Devices come from `compute-rocm` and `compute-cuda`, and are used like any other
//! [`Device`](compute_core::Device). This crate adds what only a GPU has:
//!
//! - kernels of your own: [`KernelSource`], [`Kernel`] and [`KernelLaunch`];
//! - memory and a stream shared with other libraries: [`device_pointer`], [`raw_stream`] and
//!   [`borrow_memory`];
//! - the counts of the kernel cache: [`kernel_stats`].

#[doc(hidden)]
pub mod abilities;
#[doc(hidden)]
pub mod blas;
#[doc(hidden)]
pub mod cache;
mod custom;
#[doc(hidden)]
pub mod driver;
mod fork;
mod interop;
mod parallel;
mod plan;
mod registry;
mod runtime;
#[doc(hidden)]
pub mod survey;

pub use custom::{Kernel, KernelLaunch, KernelSource, KernelTensor};
pub use driver::VendorReport;
pub use interop::{borrow_memory, device_pointer, raw_stream};
#[doc(hidden)]
pub use registry::CompiledKernel;
#[doc(hidden)]
pub use registry::Registry;
pub use runtime::{KernelStats, kernel_stats};
#[doc(hidden)]
pub use runtime::{vendor_blas, with_own_gemm};
