//! The three files of a model, from a folder or the Hugging Face hub.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use compute_dispatch::{DType, Device};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::hub;
use crate::weights::Weights;

/// A folder, or else the id of a model on the hub.
#[derive(Clone, Copy, Debug)]
pub struct ModelFiles<'a>(pub &'a str);

impl ModelFiles<'_> {
    /// Reads `config.json`, which must describe a model of `model_type`.
    pub fn config<C: DeserializeOwned>(self, model_type: &str) -> Result<C> {
        let path = self.path("config.json")?;
        let read = || {
            let config: Value = serde_json::from_slice(&std::fs::read(&path)?)?;
            let found = &config["model_type"];
            ensure!(
                found == model_type,
                "its model_type is {found}, but this program runs \"{model_type}\""
            );
            Ok(C::deserialize(config)?)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    /// Reads `tokenizer.json`. The tokenizer neither pads nor cuts a text.
    pub fn tokenizer(self) -> Result<Tokenizer> {
        let path = self.path("tokenizer.json")?;
        let unusable = |error| anyhow!("cannot use {}: {error}", path.display());
        let mut tokenizer = Tokenizer::from_file(&path).map_err(unusable)?;
        let unpadded = tokenizer.with_padding(None);
        unpadded.with_truncation(None).map_err(unusable)?;
        Ok(tokenizer)
    }

    /// Opens `model.safetensors`.
    pub fn weights(self, device: &Device, dtype: DType) -> Result<Weights> {
        Weights::open(&self.path("model.safetensors")?, device, dtype)
    }

    fn path(self, file: &str) -> Result<PathBuf> {
        let folder = Path::new(self.0);
        if !folder.is_dir() {
            return hub::fetch(self.0, file);
        }
        let path = folder.join(file);
        ensure!(path.is_file(), "the folder {} has no {file}", self.0);
        Ok(path)
    }
}

/// The tokens of `text`, with any that the model wants around them.
pub fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>> {
    let encoding = tokenizer.encode_fast(text, true);
    Ok(encoding
        .map_err(anyhow::Error::from_boxed)?
        .get_ids()
        .to_vec())
}
