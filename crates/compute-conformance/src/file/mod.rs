//! Case files: safetensors files that hold an op, its inputs and perhaps its result.

mod container;
mod signature;
mod views;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use compute_core::{Device, Error, Op, TensorSpec};

use crate::case::{Part, Parts, operands};
use crate::judge::judge;
use crate::op::gather::has_index_out_of_range;
use crate::options::Options;
use crate::tensor::{Tensor, dense};
use crate::{Accuracy, Case, Failure, Fault, execute};
use container::Container;
use signature::Signature;

/// The most elements that a tensor of a case file may have or reach over, the result included.
/// Later versions may raise it.
pub const MAX_FILE_ELEMENTS: usize = 1 << 30;
/// The most multiplications that the matmul of a case file may take: 16384 cubed.
/// Later versions may raise it.
pub const MAX_FILE_PRODUCTS: u64 = 1 << 42;

const FORMAT: &str = "1";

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
    /// The outputs' names, dtypes and shapes in the file, where a vector keeps rank 1.
    outputs: Vec<(&'static str, TensorSpec)>,
}

impl CaseFile {
    /// The file that holds `case`, with its strides and offsets.
    ///
    /// # Errors
    /// [`FileError::Op`] if the case is past the limits of a file.
    pub fn new(case: &Case) -> Result<Self, FileError> {
        // A file stores every element, also those that a view repeats.
        operands(case.op()).try_for_each(|operand| check_size(operand.name(), operand))?;
        let signature = Signature::of(case.options());
        let mut container = Container::default();
        for (operand, data) in operands(case.op()).zip(case.data()) {
            let name = signature.name_in_file(operand.name());
            let data = Tensor::new(dense(&data.spec), data.dense_bytes()?);
            container.tensors.insert(name.into(), data);
        }
        let metadata = &mut container.metadata;
        metadata.insert("format".into(), FORMAT.into());
        metadata.insert("op".into(), case.options().to_string());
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
        let results = execute::observe(&self.case, device, execute::GUARD, 1)?.concat();
        for (&(name, spec), result) in self.outputs.iter().zip(results) {
            let failure = |error: Error| Failure::new(&self.case, Fault::Error, error.to_string());
            let result = Tensor::new(spec, result.dense_bytes().map_err(failure)?);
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
        Ok(judge(&self.case, &results))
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
        if has_index_out_of_range(&self.case) && self.metadata("failure").is_none() {
            return Err(Error::IndexOutOfRange.into());
        }
        Ok(self)
    }

    fn interpret(container: Container) -> Result<Self, FileError> {
        let options = read_options(&container.metadata)?;
        let signature = Signature::of(&options);
        signature.check_names(&container.tensors)?;
        let y = signature::output(&options, &container.tensors)?;
        let outputs: Vec<_> = signature.outputs().iter().map(|&name| (name, y)).collect();

        let mut list = Vec::new();
        for name in signature.inputs() {
            list.extend(container.tensors.get(name).map(|data| Part {
                name,
                placement: data.spec,
                data: Some(data.clone()),
            }));
        }
        for &(name, placement) in &outputs {
            let data = signature.previous(&container.tensors, &placement)?;
            list.push(Part {
                name,
                placement,
                data,
            });
        }
        let mut parts = Parts { options, list };
        let mut case = parts.assemble()?;
        check_limits(case.op())?;
        if let Some(views) = container.metadata.get("views") {
            views::apply(views, &mut parts)?;
            case = parts.assemble()?;
        }
        Ok(Self {
            container,
            case,
            outputs,
        })
    }
}

fn read_options(metadata: &BTreeMap<String, String>) -> Result<Options, FileError> {
    if let Some(format) = metadata.get("format").filter(|format| *format != FORMAT) {
        return Err(FileError::Format(format.clone()));
    }
    let example = r#"a JSON object such as {"op":"gelu"}"#;
    let Some(text) = metadata.get("op") else {
        let detail = format!("the metadata has no entry `op`, which must be {example}");
        return Err(FileError::Metadata(detail));
    };
    if !text.trim_start().starts_with('{') {
        let detail = format!("metadata `op` is `{text}`, but must be {example}");
        return Err(FileError::Metadata(detail));
    }
    serde_json::from_str(text).map_err(|error| {
        let cause = error.to_string().replace("unknown field", "unknown option");
        let cause = cause.replace("unknown variant", "unknown name");
        FileError::Metadata(format!("metadata `op`, {text}: {cause}"))
    })
}

fn check_limits(op: &Op) -> Result<(), Error> {
    let mut outputs = op.outputs().iter();
    outputs.try_for_each(|output| check_size(output.name(), output))?;
    if let Op::Matmul(matmul) = op {
        let products = matmul.y().layout().len() as u64 * matmul.k() as u64;
        if products > MAX_FILE_PRODUCTS {
            return Err(Error::TooLarge {
                what: format!("a matmul of {products} multiplications"),
                limit: MAX_FILE_PRODUCTS,
            });
        }
    }
    Ok(())
}

fn check_size(name: &str, spec: &TensorSpec) -> Result<(), Error> {
    let elements = spec.layout().len().max(spec.layout().extent());
    if elements > MAX_FILE_ELEMENTS {
        return Err(Error::TooLarge {
            what: format!("`{name}`, {spec}, with {elements} elements,"),
            limit: MAX_FILE_ELEMENTS as u64,
        });
    }
    Ok(())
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
