//! The Llama family: Llama, Mistral and Qwen2. Start with `model.rs`, and then `decoder.rs`.

mod config;
mod decoder;
mod frequencies;
mod gguf;
mod memory;
mod model;
mod projection;

pub use config::{Config, MODEL_TYPES};
pub use decoder::{CHUNK, Decoder};
pub use model::Llama;
