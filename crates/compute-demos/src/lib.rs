//! Sentence embeddings and text generation on real models.
