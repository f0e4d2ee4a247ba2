//! The environment variables of the hub's own client, with the meanings that they have there.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::text;

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    let value = variable(name).unwrap_or_default().to_lowercase();
    ["1", "on", "yes", "true"].contains(&value.as_str())
}

fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

pub fn home() -> Result<PathBuf> {
    let cache = || path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let home = path("HF_HOME").or_else(|| Some(cache()?.join("huggingface")));
    home.context("there is no home folder to keep models in; set HF_HOME")
}

/// Where the hub's own clients keep models.
pub fn shared_cache() -> Result<PathBuf> {
    let chosen = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
    chosen.map_or_else(|| Ok(home()?.join("hub")), Ok)
}

pub fn endpoint() -> String {
    let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    endpoint.trim_end_matches('/').into()
}

/// The variable that forbids the network, if one does.
pub fn offline() -> Option<&'static str> {
    let mut names = ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"].into_iter();
    let first_set = names.find(|name| variable(name).is_some());
    first_set.filter(|name| is_on(name))
}

/// The token in the environment, or else the one that `hf auth login` stored.
pub fn token() -> Result<Option<String>> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return Ok(None);
    }
    let file = path("HF_TOKEN_PATH").unwrap_or(home()?.join("token"));
    let token = match variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")) {
        Some(token) => token,
        None if file.exists() => text::read(&file)?,
        None => String::new(),
    };
    Ok(Some(token.trim().to_owned()).filter(|token| !token.is_empty()))
}
