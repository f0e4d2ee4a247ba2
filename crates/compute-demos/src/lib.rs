//! Two real models, written against the public API of `compute-dispatch` alone.
//!
//! [`bert`] and [`gpt2`] are the examples to read. The rest fetches files and parses arguments.

pub mod bert;
pub mod cli;
pub mod files;
pub mod gpt2;
mod hub;
mod layers;
pub mod weights;
