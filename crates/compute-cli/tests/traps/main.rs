//! Inputs on which `compute run` and `compute judge` once went wrong. The ignored tests are the
//! same at full size.

mod files;
mod memory;
#[path = "../../../compute-conformance/tests/kit/outside.rs"]
mod outside;
mod program;
mod sums;
