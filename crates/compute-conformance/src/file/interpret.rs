//! From a file's metadata and tensors to the problem that they state.

use std::collections::BTreeMap;

use compute_core::{Error, TensorSpec};

use super::container::Container;
use super::error::FileError;
use super::limits::check_limits;
use super::views;
use crate::assemble::Parts;
use crate::family::{Form, Names, Specs};
use crate::op;
use crate::options::{self, Options};
use crate::problem::{Part, Problem};
use crate::tensor::Tensor;

pub(super) const FORMAT: &str = "1";

type Tensors = BTreeMap<String, Tensor>;
/// The results' names, dtypes and shapes in the file, where a vector keeps rank 1.
pub(super) type Outputs = Vec<(&'static str, TensorSpec)>;

pub(super) fn interpret(container: &Container) -> Result<(Problem, Outputs), FileError> {
    let options = read_options(&container.metadata)?;
    with_options(container, options).map_err(|error| match error {
        FileError::Op(Error::InvalidArgument { op, detail }) if op == options::ORIGIN => {
            FileError::Metadata(format!("{op}, {}: {detail}", container.metadata["op"]))
        }
        other => other,
    })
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
    serde_json::from_str(text)
        .map_err(|cause| FileError::Metadata(format!("metadata `op`, {text}: {cause}")))
}

fn with_options(container: &Container, options: Options) -> Result<(Problem, Outputs), FileError> {
    let (tensors, maker) = (&container.tensors, op::maker(&options)?);
    let form = (maker.form)(&options)?;
    check_options(&form, &options)?;
    check_tensors(&form, tensors)?;
    let results = (maker.results)(&options, &Specs(&|name| Some(tensors.get(name)?.spec)))?;
    let outputs: Outputs = form.results.iter().copied().zip(results).collect();

    let mut list = Vec::new();
    let is_input = |name: &&&str| form.previous.iter().all(|(_, tensor)| tensor != *name);
    for &name in form.required.iter().chain(form.optional).filter(is_input) {
        list.extend(tensors.get(name).map(|data| Part {
            name,
            is_output: false,
            placement: data.spec,
            data: Some(data.clone()),
        }));
    }
    for &(name, placement) in &outputs {
        let source = form.previous.iter().find(|(result, _)| *result == name);
        let source = source.and_then(|(_, tensor)| tensors.get_key_value(*tensor));
        let data = source.map(|(name, data)| previous(name, data, &placement));
        list.push(Part {
            name,
            is_output: true,
            placement,
            data: data.transpose()?,
        });
    }
    let mut parts = Parts { options, list };
    let mut problem = parts.assemble()?;
    check_limits(&problem.op)?;
    if let Some(views) = container.metadata.get("views") {
        views::apply(views, &mut parts)?;
        problem = parts.assemble()?;
    }
    Ok((problem, outputs))
}

fn quoted(names: Names, none: &str) -> String {
    match names {
        [] => none.into(),
        _ => format!("`{}`", names.join("`, `")),
    }
}

fn check_options(form: &Form, options: &Options) -> Result<(), Error> {
    let mut keys = options.entries.iter().map(|(key, _)| key.as_str());
    match keys.find(|key| !form.options.contains(key)) {
        None => Ok(()),
        Some(key) => Err(options::wrong(format!(
            "unknown option `{key}`; the op takes {}",
            quoted(form.options, "none")
        ))),
    }
}

fn check_tensors(form: &Form, tensors: &Tensors) -> Result<(), FileError> {
    let known = [form.required, form.optional, form.results].concat();
    let absent = form
        .required
        .iter()
        .filter(|&&name| !tensors.contains_key(name));
    let unknown = tensors
        .keys()
        .filter(|name| !known.contains(&name.as_str()));
    let faults: Vec<_> = (absent.map(|name| format!("tensor `{name}` is missing")))
        .chain(
            unknown
                .take(5)
                .map(|name| format!("tensor `{name}` is unknown")),
        )
        .collect();
    if faults.is_empty() {
        return Ok(());
    }
    let mut takes = quoted(form.required, "no input");
    if !form.optional.is_empty() {
        takes += &format!(", and optionally {}", quoted(form.optional, ""));
    }
    let faults = faults.join(", ");
    Err(FileError::Tensor(format!(
        "{faults}; with these options the op takes {takes}"
    )))
}

/// `data` as what `result` starts as, in its shape.
fn previous(name: &str, data: &Tensor, result: &TensorSpec) -> Result<Tensor, FileError> {
    match data.layout().broadcast_to(result.shape()) {
        Ok(layout) if data.spec.dtype() == result.dtype() => Ok(data.view(layout)),
        _ => Err(FileError::Tensor(format!(
            "tensor `{name}` is {}, but must have the dtype of the result, {result}, and broadcast to its shape",
            data.spec
        ))),
    }
}
