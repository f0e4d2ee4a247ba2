//! Writes a safetensors file one tensor at a time, and whole or not at all.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use compute_core::TensorSpec;
use safetensors::tensor::Metadata;
use tempfile::NamedTempFile;

use super::container::Container;
use super::error::FileError;

/// A temporary file, which takes the place of `path` once it is complete.
pub(super) struct Draft {
    path: PathBuf,
    file: NamedTempFile,
    /// The file that it replaces. There is none for a pipe or a device, which is written to.
    target: Option<PathBuf>,
    contents: Metadata,
    /// Where the tensors start.
    payload: usize,
}

fn write_error(path: &Path) -> impl Fn(io::Error) -> FileError {
    move |cause| FileError::Io {
        action: "write",
        path: path.into(),
        cause,
    }
}

impl Draft {
    /// Holds `container`, and zeros for the `later` tensors, in place of any of the same names.
    pub(super) fn new(
        path: &Path,
        container: &Container,
        later: &[(&str, TensorSpec)],
    ) -> Result<Self, FileError> {
        let (header, contents) = container.header(later)?;
        let (mut file, target) = create(path).map_err(write_error(path))?;
        let size = header.len() + contents.data_len();
        let started = file
            .write_all(&header)
            .and_then(|()| file.as_file().set_len(size as u64));
        started.map_err(write_error(path))?;
        let mut draft = Self {
            path: path.into(),
            file,
            target,
            contents,
            payload: header.len(),
        };
        for (name, tensor) in &container.tensors {
            if later.iter().all(|(other, _)| other != name) {
                draft.put(name, &tensor.bytes)?;
            }
        }
        Ok(draft)
    }

    pub(super) fn put(&mut self, name: &str, bytes: &[u8]) -> Result<(), FileError> {
        let (start, _) = self
            .contents
            .info(name)
            .expect("the header lists it")
            .data_offsets;
        let sought = self
            .file
            .seek(SeekFrom::Start((self.payload + start) as u64));
        sought
            .and_then(|_| self.file.write_all(bytes))
            .map_err(write_error(&self.path))
    }

    /// What it holds so far.
    pub(super) fn read(&self) -> Result<Container, FileError> {
        Container::open(self.file.path())
    }

    pub(super) fn finish(self) -> Result<(), FileError> {
        let finished = match self.target {
            Some(target) => self.file.persist(target).map(drop).map_err(io::Error::from),
            None => File::create(&self.path)
                .and_then(|mut pipe| io::copy(&mut self.file.reopen()?, &mut pipe))
                .map(drop),
        };
        finished.map_err(write_error(&self.path))
    }
}

fn create(path: &Path) -> io::Result<(NamedTempFile, Option<PathBuf>)> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        return Ok((NamedTempFile::new()?, None));
    }
    // Through a link, it is the target that is replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |name: &Path| File::create_new(name);
    let file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok((file, Some(path)))
}
