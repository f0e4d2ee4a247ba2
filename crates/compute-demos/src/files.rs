//! The files of a model, from a folder or the Hugging Face hub.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use serde_json::json;

use crate::hub::Repository;
use crate::settings::Settings;

/// Where a model's files are.
#[derive(Debug)]
pub struct ModelFiles {
    /// The folder or the model id, as the user gave it.
    name: String,
    hub: Option<Repository>,
}

impl ModelFiles {
    /// A folder, or else the id of a model on the hub.
    pub fn new(name: &str) -> Result<Self> {
        let hub = (!Path::new(name).is_dir()).then(|| Repository::new(name));
        Ok(Self {
            name: name.into(),
            hub: hub.transpose()?,
        })
    }

    /// Reads `config.json`, which must describe a plain model of one of `model_types`.
    pub fn config(&self, model_types: &[&str]) -> Result<Settings> {
        let path = self.path("config.json")?;
        let config = Settings::read(&path)?;
        let found: String = config.need("model_type")?;
        ensure!(
            model_types.contains(&found.as_str()),
            "cannot use {}: its model_type is {found:?}, but this program runs {}",
            path.display(),
            model_types.join(", ")
        );
        // Any architecture may have these, and each makes it another model.
        config.refuse_changes(&json!({
            "auto_map": null, "pruned_heads": null, "quantization_config": null,
            "transformers_weights": "model.safetensors",
        }))?;
        ensure!(
            self.optional("adapter_config.json")?.is_none(),
            "{} has an adapter_config.json; merge the adapter into the weights first",
            self.name
        );
        Ok(config)
    }

    /// Reads a file of settings that a model need not have.
    pub fn optional_settings(&self, file: &str) -> Result<Option<Settings>> {
        let path = self.optional(file)?;
        path.as_deref().map(Settings::read).transpose()
    }

    /// The path of a file that the model must have.
    pub fn path(&self, file: &str) -> Result<PathBuf> {
        self.first_of(&[file])
    }

    /// The path of the first of `files` that the model has. It must have one.
    pub fn first_of(&self, files: &[&str]) -> Result<PathBuf> {
        files.iter().try_for_each(|file| check_name(file))?;
        match &self.hub {
            Some(hub) => hub.first_of(files),
            None => {
                let found = files.iter().find_map(|file| self.in_folder(file));
                let names = files.join(" or ");
                found.with_context(|| format!("the folder {} has no {names}", self.name))
            }
        }
    }

    /// The path of a file that a model need not have.
    pub fn optional(&self, file: &str) -> Result<Option<PathBuf>> {
        check_name(file)?;
        match &self.hub {
            Some(hub) => hub.optional(file),
            None => Ok(self.in_folder(file)),
        }
    }

    /// A broken link counts as a file, so that it is reported and not passed over.
    fn in_folder(&self, file: &str) -> Option<PathBuf> {
        let path = Path::new(&self.name).join(file);
        path.symlink_metadata().is_ok().then_some(path)
    }
}

/// The bytes of a file of weights, which are read as they are used.
pub fn map(path: &Path) -> Result<Mmap> {
    let name = path.display();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    // SAFETY: model files are not changed in place; a download is renamed over the old one.
    unsafe { Mmap::map(&file) }.with_context(|| format!("cannot read {name}"))
}

/// Some names come from the model's own files, and a download is written where its name leads.
fn check_name(file: &str) -> Result<()> {
    let is_inward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(
        Path::new(file).components().all(is_inward),
        "the model names the file `{file}`, which is outside its folder"
    );
    Ok(())
}
