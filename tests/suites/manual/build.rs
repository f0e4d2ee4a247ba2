//! Makes a doctest of each Rust example, named for its page and line. No page needs to be listed.

use std::fmt::Write;
use std::path::Path;

#[path = "src/pages.rs"]
mod pages;

fn main() {
    println!("cargo::rerun-if-changed=../../../README.md");
    println!("cargo::rerun-if-changed=../../../docs");
    let mut source = String::new();
    for page in pages::pages() {
        let name = page.strip_prefix(pages::root()).unwrap().to_string_lossy();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for pages::Block { line, tag, code } in pages::blocks(&page) {
            if pages::COMPILED.contains(&tag.as_str()) {
                let doc = format!("```{tag}\n{code}```");
                writeln!(source, "#[doc = {doc:?}] mod {name}_line_{line} {{}}").unwrap();
            }
        }
    }
    let out = std::env::var_os("OUT_DIR").unwrap();
    std::fs::write(Path::new(&out).join("examples.rs"), source).unwrap();
}
