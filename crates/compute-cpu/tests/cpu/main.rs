//! Tests of the CPU backend through its public interface, at every SIMD level that can be run.

mod borrow;
mod conformance;
mod large;
mod level;
mod matmul;
mod support;
mod sweep;
