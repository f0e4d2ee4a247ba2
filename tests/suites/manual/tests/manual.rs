//! No Rust example of the manual goes unchecked.

use std::fs;

use manual_tests::pages::{Block, COMPILED, blocks, pages, root};

const EXCERPT: &str = "rust,excerpt";

/// Every block, with its place.
fn all_blocks() -> impl Iterator<Item = (String, Block)> {
    pages().into_iter().flat_map(|page| {
        let located = |block: Block| (format!("{}:{}", page.display(), block.line), block);
        blocks(&page).into_iter().map(located).collect::<Vec<_>>()
    })
}

#[test]
fn every_rust_block_is_compiled_or_is_an_excerpt() {
    let mut compiled = 0;
    for (place, Block { tag, .. }) in all_blocks() {
        let is_compiled = COMPILED.contains(&tag.as_str());
        let language = tag.split([',', ' ']).next().unwrap().to_lowercase();
        let may_be_rust = ["", "rust", "rs", "ignore", "no_run"].contains(&language.as_str());
        assert!(
            is_compiled || tag == EXCERPT || !may_be_rust,
            "{place}: tag this block {COMPILED:?}, {EXCERPT:?} or with another language"
        );
        compiled += usize::from(is_compiled);
    }
    let doctests = include_str!(concat!(env!("OUT_DIR"), "/examples.rs"));
    assert!(compiled > 0);
    assert_eq!(doctests.lines().count(), compiled);
}

/// Private code cannot be compiled from outside, so a page quotes code that is compiled in place.
#[test]
fn every_excerpt_stands_in_its_file() {
    for (place, block) in all_blocks().filter(|(_, block)| block.tag == EXCERPT) {
        let mut lines = block.code.lines().map(str::trim);
        let path = lines.next().and_then(|line| line.strip_prefix("// "));
        let path = path.unwrap_or_else(|| panic!("{place}: an excerpt starts with `// PATH`"));
        let source = fs::read_to_string(root().join(path));
        let source = source.unwrap_or_else(|error| panic!("{place}: {path}: {error}"));
        let mut source = source.lines().map(str::trim);
        for line in lines.filter(|line| !["", "// ..."].contains(line)) {
            let is_there = source.any(|found| found == line);
            assert!(is_there, "{place}: {path} does not go on with `{line}`");
        }
    }
}
