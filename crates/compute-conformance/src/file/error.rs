//! Why a case file is refused.

use std::path::PathBuf;

use compute_core::Error;

/// Why a case file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// It could not be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// `read` or `write`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// It is not a whole safetensors file.
    #[error("not a safetensors file: {0}")]
    #[non_exhaustive]
    Container(String),
    /// It is in another format than 1.
    #[error("its format is \"{0}\", but this version reads only format \"1\"; try a newer version")]
    #[non_exhaustive]
    Format(String),
    /// Its metadata is missing or wrong.
    #[error("{0}")]
    #[non_exhaustive]
    Metadata(String),
    /// A tensor is missing or misnamed, or has a dtype that the library lacks.
    #[error("{0}")]
    #[non_exhaustive]
    Tensor(String),
    /// The op does not take these tensors or options, or they are past a limit.
    #[error(transparent)]
    Op(#[from] Error),
}
