//! `compute-rocm` on simulated installations.

mod compiler;
mod devices;
mod discovery;
mod failing_calls;
mod rocblas;
