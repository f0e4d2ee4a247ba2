//! Case files: safetensors files that hold an op, its inputs and perhaps its result.

mod container;
mod error;
mod interpret;
mod limits;
mod views;

use std::fmt;
use std::io::Write;
use std::path::Path;

use compute_core::{Device, TensorSpec};

pub use error::FileError;
pub use limits::{MAX_FILE_ELEMENTS, MAX_FILE_PRODUCTS};

use crate::accuracy::Accuracy;
use crate::case::Case;
use crate::failure::Failure;
use crate::judge::judge;
use crate::problem::operands;
use crate::tensor::{Tensor, dense};
use crate::{execute, op};
use container::Container;
use interpret::{FORMAT, Outputs, interpret};
use limits::check_size;

/// A case file of format 1.
///
/// ```no_run
/// use compute_conformance::CaseFile;
///
/// match CaseFile::open("from-pytorch.safetensors")?.judge()? {
///     Ok(accuracy) => println!("{accuracy}"),
///     Err(failure) => println!("{failure}"),
/// }
/// # Ok::<(), compute_conformance::FileError>(())
/// ```
#[derive(Clone)]
pub struct CaseFile {
    container: Container,
    case: Case,
    outputs: Outputs,
}

impl CaseFile {
    /// The file that holds `case`, with its strides and offsets.
    ///
    /// # Errors
    /// [`FileError::Op`] if the case is past the limits of a file.
    pub fn new(case: &Case) -> Result<Self, FileError> {
        // A file stores every element, also those that a view repeats.
        operands(case.op()).try_for_each(|operand| check_size(operand.name(), operand))?;
        let options = op::options(case.op())?;
        let form = (op::maker(&options)?.form)(&options)?;
        let mut container = Container::default();
        for (operand, data) in case.0.read() {
            let previous = form
                .previous
                .iter()
                .find(|(result, _)| *result == operand.name());
            let name = previous.map_or(operand.name(), |(_, tensor)| tensor);
            let data = Tensor::new(dense(&data.spec), data.dense_bytes()?);
            container.tensors.insert(name.into(), data);
        }
        let metadata = &mut container.metadata;
        metadata.insert("format".into(), FORMAT.into());
        metadata.insert("op".into(), options.to_string());
        metadata.extend(views::describe(case.op()).map(|views| ("views".into(), views)));
        Self::interpret(container)
    }

    pub(crate) fn of_failure(
        failure: &Failure,
        origin: &[(&str, String)],
    ) -> Result<Self, FileError> {
        let mut file = Self::new(failure.case())?;
        let explanation = ("failure", failure.explanation().to_owned());
        let notes = origin.iter().cloned().chain([explanation]);
        let notes = notes.map(|(key, value)| (key.to_owned(), value));
        file.container.metadata.extend(notes);
        Ok(file)
    }

    /// Reads and checks a file.
    ///
    /// # Errors
    /// Whatever is wrong with it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::interpret(Container::open(path.as_ref())?)?.with_valid_indices()
    }

    /// Like [`CaseFile::open`], on the bytes of a file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        Self::interpret(Container::from_bytes(bytes)?)?.with_valid_indices()
    }

    /// The op and its inputs.
    pub fn case(&self) -> &Case {
        &self.case
    }

    /// An entry of the metadata. A saved [`Failure`] has its explanation under `failure`.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.container.metadata.get(key).map(String::as_str)
    }

    /// The dtype, shape and row-major bytes of one of the file's tensors, such as `y`.
    pub fn tensor(&self, name: &str) -> Option<(TensorSpec, &[u8])> {
        let tensor = self.container.tensors.get(name)?;
        Some((tensor.spec, &tensor.bytes))
    }

    /// Runs the case once on `device`, and adds or replaces the results. They are not judged.
    ///
    /// # Errors
    /// The device failed, or wrote where it must not.
    pub fn run(&mut self, device: &Device) -> Result<(), Failure> {
        let failure = |finding| Failure::new(&self.case.0, finding);
        let runs = execute::observe(&self.case.0, device, execute::GUARD, 1).map_err(failure)?;
        for (&(name, spec), result) in self.outputs.iter().zip(runs.concat()) {
            let bytes = result
                .dense_bytes()
                .map_err(|error| failure(error.into()))?;
            let result = Tensor::new(spec, bytes);
            self.container.tensors.insert(name.into(), result);
        }
        Ok(())
    }

    /// The verdict on the file's results, whoever made them.
    ///
    /// # Errors
    /// [`FileError::Tensor`] if a result is missing, or has the wrong dtype or shape.
    pub fn judge(&self) -> Result<Result<Accuracy, Failure>, FileError> {
        let mut results = Vec::new();
        for (&(name, spec), output) in self.outputs.iter().zip(self.case.op().outputs()) {
            let Some(result) = self.container.tensors.get(name) else {
                let detail = format!("tensor `{name}`, the result to judge, is missing");
                return Err(FileError::Tensor(detail));
            };
            if result.spec != spec {
                let detail = format!("tensor `{name}` is {}, but must be {spec}", result.spec);
                return Err(FileError::Tensor(detail));
            }
            results.push(result.view(output.layout().to_contiguous()));
        }
        let problem = &self.case.0;
        Ok(judge(problem, &results).map_err(|finding| Failure::new(problem, finding)))
    }

    /// The bytes of the file.
    ///
    /// # Errors
    /// [`FileError::Container`] if the metadata is too large for safetensors.
    pub fn to_bytes(&self) -> Result<Vec<u8>, FileError> {
        self.container.to_bytes()
    }

    /// Writes the file whole or not at all: on an error, what was at `path` stays.
    ///
    /// # Errors
    /// [`FileError::Io`], and those of [`CaseFile::to_bytes`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        replace_file(path, &self.to_bytes()?).map_err(|cause| FileError::Io {
            action: "write",
            path: path.into(),
            cause,
        })
    }

    /// An index out of range is bad input, except in a failure that shows how a device took one.
    fn with_valid_indices(self) -> Result<Self, FileError> {
        if let Some(bad) = execute::bad_index(&self.case.0)?
            && self.metadata("failure").is_none()
        {
            return Err(bad.report().into());
        }
        Ok(self)
    }

    fn interpret(container: Container) -> Result<Self, FileError> {
        let (problem, outputs) = interpret(&container)?;
        Ok(Self {
            container,
            case: Case(problem),
            outputs,
        })
    }
}

impl Failure {
    /// Writes a case file that `compute run` replays, with the same strides and offsets.
    ///
    /// # Errors
    /// [`FileError::Io`] if it cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        CaseFile::of_failure(self, &[])?.save(path)
    }
}

fn replace_file(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|found| !found.is_file()) {
        // A pipe or a device is written to, never replaced.
        return std::fs::write(path, bytes);
    }
    // Through a link, it is the target that is replaced.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let create = |name: &Path| std::fs::File::create_new(name);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

impl fmt::Debug for CaseFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CaseFile({})", self.case)
    }
}
