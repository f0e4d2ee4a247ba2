//! Finds the pages of the manual, and the code blocks in them. The build script uses this too.

use std::fs;
use std::path::{Path, PathBuf};

/// The repository's root.
pub fn root() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package
        .ancestors()
        .nth(3)
        .expect("it is three folders deep")
}

/// The README, and every Markdown file under `docs/`.
pub fn pages() -> Vec<PathBuf> {
    let (mut pages, mut left) = (vec![root().join("README.md")], vec![root().join("docs")]);
    while let Some(path) = left.pop() {
        if let Ok(entries) = fs::read_dir(&path) {
            left.extend(entries.map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages.sort();
    pages
}

/// A fenced block of code.
#[derive(Debug)]
pub struct Block {
    /// The line of its opening fence, from 1.
    pub line: usize,
    /// What follows that fence, such as `rust,no_run`.
    pub tag: String,
    /// The lines between the fences.
    pub code: String,
}

/// The fenced blocks of a page.
pub fn blocks(page: &Path) -> Vec<Block> {
    let text = fs::read_to_string(page).unwrap();
    let (mut lines, mut blocks) = ((1..).zip(text.lines()), Vec::new());
    while let Some((line, opening)) = lines.next() {
        if let Some(tag) = opening.trim().strip_prefix("```") {
            let inside = lines.by_ref().take_while(|(_, text)| text.trim() != "```");
            let code = inside.flat_map(|(_, text)| [text, "\n"]).collect();
            let tag = tag.into();
            blocks.push(Block { line, tag, code });
        }
    }
    blocks
}

/// The tags of the blocks that become doctests.
pub const COMPILED: [&str; 2] = ["rust", "rust,no_run"];
