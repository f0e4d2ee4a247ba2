//! Tests of the CPU backend through its public interface, at every SIMD level that can be run.

mod attention;
mod borrow;
mod conformance;
#[cfg(target_os = "linux")]
mod guard;
mod large;
mod level;
mod long_rows;
mod matmul;
mod quantized;
mod support;
mod sweep;
