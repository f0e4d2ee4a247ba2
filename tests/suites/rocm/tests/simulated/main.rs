//! `compute-rocm` on simulated installations.

mod blas_failures;
mod compiler;
mod devices;
mod discovery;
mod failing_calls;
mod graphs;
mod layouts;
mod other_library;
mod rocblas;
