//! Graphs, random numbers and bad indices, as programs with several threads meet them, on every backend.
//!
//! On a GPU: `COMPUTE_DEVICE=rocm:0 cargo test -p trap-tests --test threads -- --ignored hardware`.

#[macro_use]
mod harness;

mod bad_index;
mod bad_index_values;
mod generator;
mod record;
mod record_parallel;
