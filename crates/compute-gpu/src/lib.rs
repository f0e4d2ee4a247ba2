//! The kernels and device runtime that the ROCm and CUDA backends share.
#![allow(dead_code)]

#[doc(hidden)]
pub mod blas;
#[doc(hidden)]
pub mod driver;
mod plan;

pub use driver::VendorReport;
