//! Downloads from the Hugging Face hub.
//!
//! The `hf-hub` crate would bring in MPL-licensed code, and its light client ignores the system's
//! certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

/// The path of one file of model `id`, which is downloaded unless a cache has it.
pub fn fetch(id: &str, file: &str) -> Result<PathBuf> {
    ensure!(
        is_model_id(id),
        "`{id}` is neither a folder nor a model id such as openai-community/gpt2"
    );
    let home = setting("HF_HOME").map(PathBuf::from).or_else(|| {
        let cache = setting("XDG_CACHE_HOME").map(PathBuf::from);
        Some(
            cache
                .or_else(|| Some(env::home_dir()?.join(".cache")))?
                .join("huggingface"),
        )
    });
    let home = home.context("there is no home folder to keep models in; set HF_HOME")?;
    let entry = format!("models--{}", id.replace('/', "--"));
    let shared = setting("HF_HUB_CACHE").map_or_else(|| home.join("hub"), PathBuf::from);
    if let Some(path) = in_shared_cache(&shared.join(&entry), file) {
        return Ok(path);
    }

    let folder = home.join("compute-demos").join(entry);
    let path = folder.join(file);
    if !path.is_file() {
        let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let url = format!(
            "{}/{id}/resolve/main/{file}",
            endpoint.trim_end_matches('/')
        );
        download(&url, &folder, file).with_context(|| format!("cannot download {url}"))?;
    }
    Ok(path)
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// `name` or `owner/name`, with nothing that a path or a URL would read otherwise.
fn is_model_id(id: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    id.splitn(2, '/').all(is_name)
}

/// Looks where the hub's own clients keep a model, so that nothing is downloaded twice.
fn in_shared_cache(entry: &Path, file: &str) -> Option<PathBuf> {
    let commit = fs::read_to_string(entry.join("refs/main")).ok()?;
    let path = entry.join("snapshots").join(commit.trim()).join(file);
    path.is_file().then_some(path)
}

#[allow(
    deprecated,
    reason = "the provider that replaces ring is a large C library to build"
)]
fn download(url: &str, folder: &Path, file: &str) -> Result<()> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::config::Config::builder()
        .tls_config(tls.build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)));
    let mut request = config.build().new_agent().get(url);
    if let Some(token) = setting("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let body = match request.call() {
        Err(ureq::Error::StatusCode(status @ (401 | 403 | 404))) => bail!(
            "status {status}: the model or this file does not exist, or needs a token in HF_TOKEN"
        ),
        response => response?.into_body(),
    };

    let style = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}";
    let bar = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(ProgressStyle::with_template(style)?);
    bar.set_message(file.to_owned());
    // The file gets its name only once it is whole.
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(folder.join(file))?;
    bar.finish_and_clear();
    Ok(())
}
