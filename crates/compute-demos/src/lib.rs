//! Two real models, written against the public API of `compute-dispatch` alone.
//!
//! [`bert`] and [`gpt2`] are the examples to read. The rest fetches files, and obeys or refuses the
//! settings in them.

mod batch;
pub mod bert;
pub mod cli;
pub mod files;
pub mod generation;
pub mod gpt2;
pub mod head;
mod hub;
mod layers;
pub mod sentence;
pub mod settings;
pub mod text;
pub mod tokenizer;
pub mod weights;
