//! `compute-candle`: gives a project copies of candle with our backend in them, or takes them out.
//!
//! candle has no hook for a backend, so `backend/` becomes a module of its `candle-core`.

mod cargo;
mod copies;
mod hooks;
mod manifest;
mod origin;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use manifest::Manifest;

/// The one release of candle that the hooks fit.
const CANDLE_VERSION: &str = "0.11.1";
/// The crates that get copies.
const CRATES: [&str; 2] = ["candle-core", "candle-nn"];
/// Where those go, beside the workspace's manifest.
const FOLDER: &str = "compute-candle";

/// Runs stock candle programs on AMD cards, and on NVIDIA's with no SDK
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Write copies of candle with the backend into a project, and patch them in
    Add(Project),
    /// Undo `add`
    Remove(Project),
}

#[derive(clap::Args)]
struct Project {
    /// A folder of the project, or its Cargo.toml
    #[arg(default_value = ".")]
    project: PathBuf,
}

fn add(project: &Path) -> Result<String> {
    let workspace = cargo::Workspace::at(project)?;
    workspace.check_candle()?;
    let mut manifest = Manifest::read(&workspace.root)?;
    manifest.add_patches()?;
    copies::write(&workspace.root, &cargo::fetch_candle(&workspace.root)?)?;
    manifest.write()?;
    Ok(format!(
        "Patched candle {CANDLE_VERSION} from {}.\n\
         Turn on the feature `rocm` or `nvidia`, as in `cargo run --release --features candle-core/rocm`.",
        workspace.root.join(FOLDER).display()
    ))
}

fn remove(project: &Path) -> Result<String> {
    let root = cargo::Workspace::at(project)?.root;
    let mut manifest = Manifest::read(&root)?;
    copies::check_is_ours(&root)?;
    let was_patched = manifest.remove_patches();
    manifest.write()?;
    Ok(match copies::remove(&root)? || was_patched {
        true => "Removed the copies. candle itself has no feature `rocm` or `nvidia`, so turn those off.".into(),
        false => format!("{} had no copies of candle.", root.display()),
    })
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Add(Project { project }) => add(&project),
        Command::Remove(Project { project }) => remove(&project),
    };
    match outcome.and_then(|report| Ok(writeln!(io::stdout(), "{report}")?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With no stderr, the status is all that can be said.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::from(2)
        }
    }
}
