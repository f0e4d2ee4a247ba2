//! The kernel cache's keys and files. This is not public API, and may change in any release.

mod disk;
pub mod entry;

use compute_core::Result;
pub(crate) use disk::DiskCache;
use twox_hash::XxHash3_128;

use crate::driver::Compiler;
use crate::plan::Module;

/// All that a compiler is given.
pub(crate) struct Unit {
    pub(crate) name: String,
    pub(crate) source: String,
    pub(crate) options: Vec<String>,
}

impl Unit {
    pub(crate) fn of(module: &Module, wave_size: u32) -> Self {
        Self {
            name: module.name(),
            source: module.source(),
            options: module.options(wave_size),
        }
    }

    /// A hash of everything that decides the image.
    pub(crate) fn key(&self, compiler: &dyn Compiler) -> u128 {
        let (architecture, version) = (compiler.architecture(), compiler.version());
        let options = self.options.iter().map(String::as_str);
        let mut fields = Vec::new();
        for field in [architecture, version, &self.name, &self.source]
            .into_iter()
            .chain(options)
        {
            fields.extend((field.len() as u64).to_le_bytes());
            fields.extend(field.as_bytes());
        }
        XxHash3_128::oneshot(&fields)
    }

    pub(crate) fn compile(&self, compiler: &dyn Compiler) -> Result<Vec<u8>> {
        let (name, architecture) = (self.name.as_str(), compiler.architecture());
        let _span = tracing::debug_span!("compile", name, architecture).entered();
        compiler.compile(name, &self.source, &self.options)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::abilities::Abilities;

    struct Named(&'static str, &'static str);

    impl Compiler for Named {
        fn architecture(&self) -> &str {
            self.0
        }
        fn abilities(&self) -> &Abilities {
            &const { Abilities::least(64) }
        }
        fn version(&self) -> &str {
            self.1
        }
        fn compile(&self, _: &str, _: &str, _: &[String]) -> Result<Vec<u8>> {
            unreachable!("a key needs no compile")
        }
    }

    #[test]
    fn every_part_of_a_compile_changes_the_key() {
        let key = |architecture, version, source: &str, options: &[&str]| {
            let unit = Unit {
                name: "kernel".into(),
                source: source.into(),
                options: options.iter().map(|&option| option.into()).collect(),
            };
            unit.key(&Named(architecture, version))
        };
        let keys = [
            key("gfx90a:xnack-", "6.3", "x", &["-DA", "-DB"]),
            key("gfx90a:xnack+", "6.3", "x", &["-DA", "-DB"]),
            key("gfx90a:xnack-", "6.4", "x", &["-DA", "-DB"]),
            key("gfx90a:xnack-", "6.3", "y", &["-DA", "-DB"]),
            key("gfx90a:xnack-", "6.3", "x", &["-DA"]),
            key("gfx90a:xnack-", "6.3", "x", &["-DA-DB"]),
        ];
        assert_eq!(HashSet::from(keys).len(), keys.len());
    }
}
