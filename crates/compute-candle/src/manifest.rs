//! The `[patch.crates-io]` lines of the project's manifest.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, value};

use crate::{CRATES, FOLDER};

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Manifest {
    path: PathBuf,
    original: String,
    document: DocumentMut,
}

fn path_of(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

fn is_ours(name: &str, patch: &Item) -> bool {
    patch.get("path").and_then(Item::as_str) == Some(&path_of(name))
}

/// The table under `key`, which has no heading of its own until it has values.
fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Result<&'a mut dyn TableLike> {
    let mut new = Table::new();
    new.set_implicit(true);
    let table = parent.entry(key).or_insert(new.into()).as_table_like_mut();
    table.with_context(|| format!("`{key}` in Cargo.toml is not a table"))
}

impl Manifest {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join("Cargo.toml");
        let original = fs::read_to_string(&path)?;
        Ok(Self {
            document: original.parse()?,
            path,
            original,
        })
    }

    pub fn add_patches(&mut self) -> Result<()> {
        let patches = table(table(self.document.as_table_mut(), "patch")?, "crates-io")?;
        for name in CRATES {
            let ours = value(InlineTable::from_iter([("path", path_of(name))]));
            let patch = patches.entry(name).or_insert(ours);
            ensure!(
                is_ours(name, patch),
                "Cargo.toml has a patch of its own for {name}; take that out first"
            );
        }
        Ok(())
    }

    /// Says whether there were any.
    pub fn remove_patches(&mut self) -> bool {
        let sources = self
            .document
            .get_mut("patch")
            .and_then(Item::as_table_like_mut);
        let Some(sources) = sources else { return false };
        let Some(patches) = sources
            .get_mut("crates-io")
            .and_then(Item::as_table_like_mut)
        else {
            return false;
        };
        let before = patches.len();
        for name in CRATES {
            if patches.get(name).is_some_and(|patch| is_ours(name, patch)) {
                patches.remove(name);
            }
        }
        let after = patches.len();
        if after == 0 && before > 0 {
            sources.remove("crates-io");
        }
        after < before
    }

    /// The parser drops a byte order mark and carriage returns, so those are put back.
    pub fn write(&self) -> Result<()> {
        let mut text = self.document.to_string();
        if text == self.original.parse::<DocumentMut>()?.to_string() {
            return Ok(());
        }
        if self.original.contains("\r\n") {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.original.starts_with(BYTE_ORDER_MARK) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        fs::write(&self.path, text).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
