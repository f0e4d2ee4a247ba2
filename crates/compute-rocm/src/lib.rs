//! A ROCm backend for AMD GPUs that needs no SDK to build.
#![allow(dead_code)]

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
