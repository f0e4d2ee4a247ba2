//! Real models, written against the public API of `compute-dispatch` alone.
//!
//! [`bert`], [`gpt2`] and [`llama`] are the examples to read. The rest fetches files, and obeys or
//! refuses the settings in them.

mod batch;
pub mod bert;
pub mod choice;
pub mod cli;
pub mod files;
pub mod generation;
pub mod gguf;
pub mod gpt2;
pub mod head;
mod hub;
mod layers;
pub mod llama;
pub mod matrix;
// The `compute` program ends in the same way, but has no library to share this from.
#[path = "../../compute-cli/src/out_of_memory.rs"]
mod out_of_memory;
pub mod sampling_args;
pub mod sentence;
pub mod settings;
pub mod text;
pub mod tokenizer;
pub mod weights;
