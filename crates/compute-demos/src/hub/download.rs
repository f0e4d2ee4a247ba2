//! Fetches one file over HTTP.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const MOST_REDIRECTS: usize = 10;

/// Writes the file at `url` to `path`, and says whether there is one.
pub fn to_file(url: &str, token: Option<&str>, path: &Path) -> Result<bool> {
    let Some(body) = get(&url.parse()?, token)? else {
        return Ok(false);
    };
    let style = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}";
    let bar = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(ProgressStyle::with_template(style)?);
    bar.set_message(path.file_name().unwrap_or_default().display().to_string());
    // The file gets its name only once it is whole.
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(path)?;
    bar.finish_and_clear();
    Ok(true)
}

/// The token follows a renamed model within the hub, but not a file to where it is stored.
/// Redirects are followed here because ureq would give the token to any port of the same host.
fn get(first: &Uri, token: Option<&str>) -> Result<Option<Body>> {
    let (agent, mut url) = (agent(), first.clone());
    for _ in 0..=MOST_REDIRECTS {
        let is_hub = (url.scheme(), url.authority()) == (first.scheme(), first.authority());
        let mut request = agent.get(&url);
        if let Some(token) = token.filter(|_| is_hub) {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let response = match request.call() {
            Err(ureq::Error::StatusCode(404)) if is_hub => return Ok(None),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => bail!(
                "status {status}: the model does not exist, or needs a token with access to it, \
                 in HF_TOKEN or from `hf auth login`"
            ),
            response => response?,
        };
        if !response.status().is_redirection() {
            return Ok(Some(response.into_body()));
        }
        let location = response.headers().get("Location");
        let location = location.context("a redirect leads nowhere")?.to_str()?;
        url = match (url.scheme(), url.authority()) {
            (Some(scheme), _) if location.starts_with("//") => format!("{scheme}:{location}"),
            (Some(scheme), Some(host)) if location.starts_with('/') => {
                format!("{scheme}://{host}{location}")
            }
            _ => location.into(),
        }
        .parse()?;
    }
    bail!("it is redirected more than {MOST_REDIRECTS} times")
}

#[allow(
    deprecated,
    reason = "the provider that replaces ring is a large C library to build"
)]
fn agent() -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::config::Config::builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)));
    config.build().new_agent()
}
