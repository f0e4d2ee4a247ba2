//! Models of the Hugging Face hub, and the caches that keep them.
//!
//! The `hf-hub` crate would bring in MPL-licensed code, and its light client ignores the system's
//! certificates.

mod download;
mod environment;

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::text::tell;

/// The folder, in either cache, with an empty file for each that a model is known to lack.
const ABSENT: &str = ".no_exist";

/// One model on the hub.
#[derive(Debug)]
pub struct Repository {
    id: String,
    /// Where the hub's own clients keep its files, and those that it lacks. We only read there.
    shared: Option<(PathBuf, PathBuf)>,
    /// Where we keep them.
    folder: PathBuf,
    /// Whether an earlier run fetched the model, so that it can run with no hub.
    was_cached: bool,
    /// Whether we have given up asking for the files that it need not have.
    is_unreachable: Cell<bool>,
}

impl Repository {
    pub fn new(id: &str) -> Result<Self> {
        ensure!(
            is_model_id(id),
            "`{id}` is neither a folder nor a model id such as openai-community/gpt2"
        );
        let entry = format!("models--{}", id.replace('/', "--"));
        let shared = environment::shared_cache()?.join(&entry);
        let commit = fs::read_to_string(shared.join("refs/main")).ok();
        let at = |folder, commit: &str| shared.join(folder).join(commit.trim());
        let mut repository = Self {
            id: id.into(),
            shared: commit.map(|commit| (at("snapshots", &commit), at(ABSENT, &commit))),
            folder: environment::home()?.join("compute-demos").join(entry),
            was_cached: false,
            is_unreachable: Cell::new(false),
        };
        // Weights are fetched last, so no run has given up between them and the settings.
        let weights = ["model.safetensors", "model.safetensors.index.json"];
        repository.was_cached = weights.iter().any(|file| repository.cached(file).is_some());
        Ok(repository)
    }

    /// The first of `files` that a cache has, or else that the hub has.
    pub fn first_of(&self, files: &[&str]) -> Result<PathBuf> {
        if let Some(path) = files.iter().find_map(|file| self.cached(file)) {
            return Ok(path);
        }
        for file in files {
            if let Some(path) = self.download(file)? {
                return Ok(path);
            }
        }
        let (id, names) = (&self.id, files.join(" or "));
        bail!("status 404: the hub has no model {id}, or that model has no {names}")
    }

    /// A file that the model need not have. The hub is asked for it only once.
    pub fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        let (cached, mark) = (self.cached(file), self.folder.join(ABSENT).join(file));
        let shared_mark = self.shared.as_ref().map(|(_, absent)| absent.join(file));
        let is_absent = mark.exists() || shared_mark.is_some_and(|mark| mark.exists());
        if cached.is_some() || is_absent || self.is_unreachable.get() {
            return Ok(cached);
        }
        match self.download(file) {
            Ok(None) => {
                // With a cache that cannot be written, the next run only has to ask again.
                let _ =
                    fs::create_dir_all(mark.with_file_name("")).and_then(|()| fs::write(&mark, ""));
                Ok(None)
            }
            Err(error) if self.was_cached => {
                self.is_unreachable.set(true);
                tell(format!(
                    "warning: going on with the cached files of {}; any settings that it keeps in \
                     others are not obeyed: {error:#}",
                    self.id
                ));
                Ok(None)
            }
            found => found,
        }
    }

    fn cached(&self, file: &str) -> Option<PathBuf> {
        let shared = self.shared.iter().map(|(files, _)| files);
        let mut paths = shared.chain([&self.folder]).map(|folder| folder.join(file));
        paths.find(|path| path.is_file())
    }

    fn download(&self, file: &str) -> Result<Option<PathBuf>> {
        let id = &self.id;
        if let Some(variable) = environment::offline() {
            bail!("{file} of {id} is in no cache, and {variable} forbids a download");
        }
        let url = format!("{}/{id}/resolve/main/{file}", environment::endpoint());
        let path = self.folder.join(file);
        let exists = download::to_file(&url, environment::token()?.as_deref(), &path)
            .with_context(|| format!("cannot download {url}"))?;
        Ok(exists.then_some(path))
    }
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
