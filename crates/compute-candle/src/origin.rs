//! Where the copies get our library from: the same place that this program came from.

use std::path::Path;

use anyhow::Result;
use toml_edit::InlineTable;

use crate::cargo::read_toml;

/// An optional dependency on one of our crates.
pub fn dependency(name: &str) -> Result<InlineTable> {
    let sibling = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name);
    let mut dependency =
        InlineTable::from_iter([("version", concat!("=", env!("CARGO_PKG_VERSION")))]);
    if let Some((url, commit)) = installed_from_git()? {
        dependency.extend([("git", url), ("rev", commit)]);
    } else if let Some(path) = sibling.to_str().filter(|_| sibling.is_dir()) {
        dependency.insert("path", path.into());
    }
    dependency.insert("optional", true.into());
    Ok(dependency)
}

/// The URL and commit, from the list that `cargo install` keeps beside its `bin` folder.
fn installed_from_git() -> Result<Option<(String, String)>> {
    let program = std::env::current_exe()?.canonicalize()?;
    let list = program
        .ancestors()
        .nth(2)
        .map(|root| root.join(".crates.toml"));
    let Some(list) = list.filter(|list| list.exists()) else {
        return Ok(None);
    };
    let list = read_toml(&list)?;
    let mut installed = list
        .get("v1")
        .and_then(|list| list.as_table())
        .into_iter()
        .flatten();
    Ok(installed.find_map(|(package, _)| git_source(package)))
}

fn git_source(package: &str) -> Option<(String, String)> {
    let source = package.strip_prefix(concat!(
        env!("CARGO_PKG_NAME"),
        " ",
        env!("CARGO_PKG_VERSION"),
        " (git+"
    ))?;
    let (url, commit) = source.strip_suffix(')')?.rsplit_once('#')?;
    Some((url.split('?').next()?.into(), commit.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_source_gives_its_url_and_commit() {
        let ours = |source| {
            git_source(&format!(
                "compute-candle {} ({source})",
                env!("CARGO_PKG_VERSION")
            ))
        };
        assert_eq!(
            ours("git+file:///a/b?branch=main#12ab"),
            Some(("file:///a/b".into(), "12ab".into()))
        );
        assert_eq!(ours("path+file:///a/b"), None);
        assert_eq!(git_source("other 0.1.0 (git+file:///a/b#12ab)"), None);
    }
}
