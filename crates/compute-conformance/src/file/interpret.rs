//! From a file's metadata and tensors to the problem that they state.

use std::collections::BTreeMap;

use compute_core::{DType, Error, TensorSpec};

use super::container::Container;
use super::error::FileError;
use super::limits::check_limits;
use super::views;
use crate::assemble::Parts;
use crate::family::{Form, Names, Specs};
use crate::op;
use crate::options::{self, Options};
use crate::problem::{Part, Problem};
use crate::tensor::{Tensor, reserved, widen};

pub(super) const FORMAT: &str = "1";
/// What safetensors' own writers put under `format`: their framework, and no version of ours.
const FRAMEWORKS: &[&str] = &["pt", "np", "numpy", "tf", "flax", "jax", "mlx", "paddle"];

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
    let is_other = |format: &&String| *format != FORMAT && !FRAMEWORKS.contains(&format.as_str());
    if let Some(format) = metadata.get("format").filter(is_other) {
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
    check_stray_options(&container.metadata, &form, &parts, &problem)?;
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

/// Other metadata are notes. But one that is named like an option, and would have changed the op,
/// was meant as that option.
fn check_stray_options(
    metadata: &BTreeMap<String, String>,
    form: &Form,
    parts: &Parts,
    problem: &Problem,
) -> Result<(), FileError> {
    for &key in form.options.iter().filter(|key| !parts.options.has(key)) {
        let Some(text) = metadata.get(key) else {
            continue;
        };
        // Python writes `True`.
        let value = serde_json::from_str(&text.to_lowercase());
        let value: serde_json::Value = value.unwrap_or_else(|_| text.as_str().into());
        let mut meant = parts.clone();
        meant.options = meant.options.with(key, value);
        if meant.assemble().is_ok_and(|meant| meant.op != problem.op) {
            return Err(FileError::Metadata(format!(
                "metadata `{key}` would be ignored: options belong inside `op`, as in {}",
                meant.options
            )));
        }
    }
    Ok(())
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

/// The file with f32 in place of its f16 and bf16 inputs, if it has some, and a result in f32.
pub(super) fn widened(container: &Container) -> Result<Option<Container>, FileError> {
    let form = read_options(&container.metadata)
        .ok()
        .and_then(|options| (op::maker(&options).ok()?.form)(&options).ok());
    let Some(form) = form else {
        return Ok(None);
    };
    let dtype = |name: &str| Some(container.tensors.get(name)?.spec.dtype());
    let inputs = form.required.iter().chain(form.optional);
    let narrow: Vec<_> = inputs
        .filter(|name| dtype(name).is_some_and(DType::is_half))
        .collect();
    if narrow.is_empty() || dtype(form.results[0]) != Some(DType::F32) {
        return Ok(None);
    }
    let mut wide = container.clone();
    for &name in narrow {
        let tensor = &container.tensors[name];
        let spec = TensorSpec::new(DType::F32, *tensor.layout());
        let mut bytes = reserved(spec.buffer_size())?;
        for element in tensor.elements() {
            bytes.extend((widen(tensor.spec.dtype(), element) as f32).to_ne_bytes());
        }
        wide.tensors.insert(name.into(), Tensor::new(spec, bytes));
    }
    Ok(Some(wide))
}
