//! The Rust examples of the README and `docs/`, as doctests.
//!
//! | a block's tag | what is checked |
//! |---|---|
//! | `rust` | it compiles and runs |
//! | `rust,no_run` | it compiles; for an example that needs a GPU |
//! | `rust,excerpt` | its first line is `// PATH`, and its others stand in that file, in order |

pub mod pages;

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/examples.rs"));
}
