//! What cargo knows of a project, and what it fetches for us.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use semver::VersionReq;
use serde::Deserialize;
use toml_edit::DocumentMut;

use crate::{CANDLE_VERSION, CRATES};

const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

#[derive(Deserialize)]
pub struct Workspace {
    #[serde(rename = "workspace_root")]
    pub root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    req: VersionReq,
    source: Option<String>,
}

fn is_candle(name: &str) -> bool {
    CRATES.contains(&name) || name == "candle-transformers"
}

impl Workspace {
    /// It resolves nothing, so it changes no file, and works whatever features are asked for.
    pub fn at(project: &Path) -> Result<Self> {
        let path = project
            .canonicalize()
            .with_context(|| format!("cannot open {}", project.display()))?;
        let folder = path.parent().filter(|_| path.is_file()).unwrap_or(&path);
        Self::ask(
            Command::new("cargo")
                .args(["metadata", "--no-deps"])
                .current_dir(folder),
        )
    }

    fn ask(metadata: &mut Command) -> Result<Self> {
        let output = metadata
            .arg("--format-version=1")
            .output()
            .context("cannot run cargo")?;
        ensure!(
            output.status.success(),
            "cargo failed:\n{}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// Refuses a project whose candle the copies would not replace.
    pub fn check_candle(&self) -> Result<()> {
        let declared = self
            .packages
            .iter()
            .flat_map(|package| &package.dependencies);
        let declared: Vec<_> = declared
            .filter(|dependency| is_candle(&dependency.name))
            .collect();
        for Dependency { name, req, source } in &declared {
            ensure!(
                source.as_deref() == Some(CRATES_IO),
                "{name} does not come from crates.io, so it cannot be patched"
            );
            ensure!(
                req.matches(&CANDLE_VERSION.parse()?),
                "the project needs {name} {req}, but only {CANDLE_VERSION} is known"
            );
        }
        let locked = self.locked_candle()?;
        if let Some((name, version)) = locked.iter().find(|(_, version)| version != CANDLE_VERSION)
        {
            bail!(
                "Cargo.lock has {name} {version}, but only {CANDLE_VERSION} is known; try `cargo update {name}@{version} --precise {CANDLE_VERSION}`"
            );
        }
        ensure!(
            !declared.is_empty() || !locked.is_empty(),
            "the project does not use candle; first run `cargo add candle-core@{CANDLE_VERSION}`"
        );
        Ok(())
    }

    fn locked_candle(&self) -> Result<Vec<(String, String)>> {
        let path = self.root.join("Cargo.lock");
        if !path.exists() {
            return Ok(Vec::new());
        }
        let lock = read_toml(&path)?;
        let packages = lock
            .get("package")
            .and_then(|packages| packages.as_array_of_tables());
        let pairs = packages.into_iter().flatten().filter_map(|package| {
            let [name, version] = ["name", "version"].map(|key| package.get(key)?.as_str());
            Some((name.filter(|name| is_candle(name))?.into(), version?.into()))
        });
        Ok(pairs.collect())
    }
}

pub fn read_toml(path: &Path) -> Result<DocumentMut> {
    let read = || Ok::<_, anyhow::Error>(fs::read_to_string(path)?.parse()?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The folders of [`CRATES`] in cargo's cache. The settings that apply are those of `root`.
pub fn fetch_candle(root: &Path) -> Result<Vec<PathBuf>> {
    let folder = tempfile::tempdir()?;
    let manifest = folder.path().join("Cargo.toml");
    let pinned = CRATES
        .map(|name| format!("{name} = '={CANDLE_VERSION}'\n"))
        .concat();
    fs::write(
        &manifest,
        format!(
            "[package]\nname = 'fetch'\n[lib]\npath = 'lib.rs'\n[workspace]\n[dependencies]\n{pinned}"
        ),
    )?;
    let fetched = Workspace::ask(
        Command::new("cargo")
            .args(["metadata", "--manifest-path"])
            .arg(manifest)
            .current_dir(root),
    )?;
    let folder_of = |&name: &&str| {
        let package = fetched.packages.iter().find(|package| package.name == name);
        let folder = package.and_then(|package| package.manifest_path.parent());
        Ok(folder
            .with_context(|| format!("cargo did not fetch {name}"))?
            .into())
    };
    CRATES.iter().map(folder_of).collect()
}
