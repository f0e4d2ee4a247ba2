//! The folder with the copies of candle.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml_edit::{Array, value};

use crate::cargo::read_toml;
use crate::{CRATES, FOLDER, hooks, origin};

/// The file that says whose the folder is.
const NOTE: (&str, &str) = (
    "WRITTEN-BY-COMPUTE-CANDLE",
    "These are copies of candle with a backend added, under candle's own licence.\n\
     `compute-candle add` writes this folder anew, and `compute-candle remove` deletes it.\n",
);

macro_rules! backend {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../backend/", $name)))),*]
    };
}
const BACKEND: &[(&str, &str)] = &backend![
    "mod.rs",
    "attention.rs",
    "convert.rs",
    "device.rs",
    "elementwise.rs",
    "fused.rs",
    "indexing.rs",
    "planes.rs",
    "quantized.rs",
    "storage.rs"
];

/// The features of candle-core. candle-nn passes each of them on.
const FEATURES: [(&str, &[&str]); 4] = [
    ("compute", &["dep:compute-dispatch"]),
    ("rocm", &["compute", "compute-dispatch/rocm"]),
    ("nvidia", &["compute", "compute-dispatch/cuda"]),
    ("checked", &["compute", "dep:compute-conformance"]),
];

pub fn check_is_ours(root: &Path) -> Result<()> {
    let folder = root.join(FOLDER);
    ensure!(
        !folder.exists() || folder.join(NOTE.0).exists(),
        "{} was not written by this program",
        folder.display()
    );
    Ok(())
}

/// `sources` are those of [`CRATES`]. What was there is replaced only once the copies are whole.
pub fn write(root: &Path, sources: &[PathBuf]) -> Result<()> {
    check_is_ours(root)?;
    let draft = tempfile::tempdir_in(root)
        .with_context(|| format!("cannot write in {}", root.display()))?;
    let folder = draft.path().join(FOLDER);
    for (name, source) in CRATES.iter().zip(sources) {
        copy_folder(source, &folder.join(name))?;
    }
    hooks::apply(&folder)?;
    add_features(&folder)?;
    let backend = folder.join("candle-core/src/compute");
    fs::create_dir(&backend)?;
    BACKEND
        .iter()
        .try_for_each(|(name, text)| fs::write(backend.join(name), text))?;
    fs::write(folder.join(NOTE.0), NOTE.1)?;
    remove(root)?;
    Ok(fs::rename(folder, root.join(FOLDER))?)
}

/// Says whether there was one.
pub fn remove(root: &Path) -> Result<bool> {
    let folder = root.join(FOLDER);
    let exists = folder.exists();
    if exists {
        fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot delete {}", folder.display()))?;
    }
    Ok(exists)
}

/// The files are new, so that they can be written, and cargo sees them as changed.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name()))?,
            false => fs::write(to.join(entry.file_name()), fs::read(entry.path())?)?,
        }
    }
    Ok(())
}

fn add_features(folder: &Path) -> Result<()> {
    let paths = CRATES.map(|name| folder.join(name).join("Cargo.toml"));
    let (mut core, mut nn) = (read_toml(&paths[0])?, read_toml(&paths[1])?);
    for (feature, needs) in FEATURES {
        core["features"][feature] = value(Array::from_iter(needs.iter().copied()));
        nn["features"][feature] = value(Array::from_iter([format!("candle/{feature}")]));
    }
    for name in ["compute-dispatch", "compute-conformance"] {
        core["dependencies"][name] = origin::dependency(name)?.into_table().into();
    }
    fs::write(&paths[0], core.to_string())?;
    Ok(fs::write(&paths[1], nn.to_string())?)
}
