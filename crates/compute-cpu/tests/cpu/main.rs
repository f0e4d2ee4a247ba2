//! Tests of the CPU backend through its public interface, at every SIMD level that can be run.

mod attention;
mod borrow;
mod cast;
mod conformance;
mod double;
#[cfg(target_os = "linux")]
mod guard;
mod large;
mod layouts;
mod level;
mod long_rows;
mod matmul;
mod quantized;
mod support;
mod sweep;
