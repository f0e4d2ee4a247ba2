//! Case files: safetensors files that hold an op, its inputs and perhaps its result.

mod container;
mod draft;
mod error;
mod frugal;
mod interpret;
mod limits;
mod views;

use std::fmt;
use std::path::Path;

use compute_core::{Device, TensorSpec};

pub use error::FileError;
pub use limits::{MAX_FILE_ELEMENTS, MAX_FILE_PRODUCTS};

use crate::accuracy::{Accuracy, Standard};
use crate::case::Case;
use crate::failure::Failure;
use crate::judge::judge;
use crate::problem::{Problem, operands};
use crate::tensor::{Tensor, dense};
use crate::{execute, op};
use container::Container;
use draft::Draft;
use interpret::{FORMAT, Outputs, interpret, widened};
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
        let failure = |finding| Failure::new(&self.case.0, finding, Standard::WorstCase);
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

    /// [`CaseFile::run`] and then [`CaseFile::save`], in about twice the memory of the larger of
    /// the inputs and the results, where those two need many times that.
    ///
    /// # Errors
    /// The outer error is that of `save`, and the inner one that of `run`. After either, what was at `path` stays.
    #[doc(hidden)]
    pub fn run_and_save(
        mut self,
        device: &Device,
        path: impl AsRef<Path>,
    ) -> Result<Result<(), Failure>, FileError> {
        if execute::bad_index(&self.case.0)?.is_some() {
            let ran = self.run(device);
            return if ran.is_ok() {
                self.save(path).map(Ok)
            } else {
                Ok(ran)
            };
        }
        // The inputs wait on disk, so that only the device need hold them.
        let mut draft = Draft::new(path.as_ref(), &self.container, &self.outputs)?;
        drop(self.container);
        let problem = self.case.0;
        match execute::catching_panics(|| frugal::run(problem, device)) {
            Ok(results) => {
                let mut pairs = self.outputs.iter().zip(results);
                pairs.try_for_each(|((name, _), bytes)| draft.put(name, &bytes))?;
                draft.finish().map(Ok)
            }
            Err(finding) => {
                // The failure holds the inputs. If they no longer fit, the first error is the one.
                let file = draft.read().and_then(Self::interpret);
                let first = finding.error.as_deref().cloned().map(FileError::Op);
                let problem = file.map_err(|later| first.unwrap_or(later))?.case.0;
                Ok(Err(Failure::new(&problem, finding, Standard::WorstCase)))
            }
        }
    }

    /// The verdict on the file's results, whoever made them, by [`Standard::WorstCase`].
    /// An f32 result of f16 or bf16 inputs is judged as that of the same values in f32.
    ///
    /// # Errors
    /// [`FileError::Tensor`] if a result is missing, or has the wrong dtype or shape.
    pub fn judge(&self) -> Result<Result<Accuracy, Failure>, FileError> {
        self.judge_by(Standard::WorstCase)
    }

    /// Like [`CaseFile::judge`], by any standard.
    pub fn judge_by(&self, standard: Standard) -> Result<Result<Accuracy, Failure>, FileError> {
        let (problem, results) = match self.with_results() {
            Ok(found) => found,
            Err(error) => {
                let wide = widened(&self.container)?.and_then(|wide| Self::interpret(wide).ok());
                wide.and_then(|wide| wide.with_results().ok())
                    .ok_or(error)?
            }
        };
        let verdict = judge(&problem, &results, standard);
        Ok(verdict.map_err(|finding| Failure::new(&problem, finding, standard)))
    }

    fn with_results(&self) -> Result<(Problem, Vec<Tensor>), FileError> {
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
        Ok((self.case.0.clone(), results))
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
        Draft::new(path.as_ref(), &self.container, &[])?.finish()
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
        let (problem, outputs) = interpret(&container).or_else(|error| {
            let wide = widened(&container)?.and_then(|wide| interpret(&wide).ok());
            wide.ok_or(error)
        })?;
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

impl fmt::Debug for CaseFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CaseFile({})", self.case)
    }
}
