//! Text files as people save them, and messages for the user.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// A UTF-8 file, without the byte order mark that some editors put first.
pub fn read(path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path);
    let mut text = text.with_context(|| format!("cannot read {}", path.display()))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// The lines of `text`, which may end in LF, CR LF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

/// Writes a line to standard error. Where that is closed or full, `eprintln!` would panic.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
