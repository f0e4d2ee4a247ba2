//! The tensors that the file of each op holds.

use std::collections::BTreeMap;

use compute_core::op::Matmul;
use compute_core::{Error, TensorSpec, broadcast_shapes};

use super::FileError;
use crate::options::{LinearOptions, MatmulOptions, Options, missing};
use crate::tensor::Tensor;

type Tensors = BTreeMap<String, Tensor>;
type Names = &'static [&'static str];

pub(super) struct Signature {
    required: Names,
    optional: Names,
    /// The tensor that holds what `y` starts as.
    previous: Option<&'static str>,
}

impl Signature {
    pub(super) fn of(options: &Options) -> Self {
        use Options::*;
        let reads_c = matches!(options,
            Matmul(MatmulOptions { beta, .. }) | Linear(LinearOptions { beta, .. }) if *beta != 0.0);
        let (required, optional): (Names, Names) = match options {
            LayerNorm(_) => (&["x"], &["weight", "bias"]),
            RmsNorm(norm) if norm.with_bias => (&["x", "bias"], &["weight"]),
            RmsNorm(_) => (&["x"], &["weight"]),
            AddLayerNorm(_) => (&["x", "residual"], &["weight", "bias"]),
            AddRmsNorm(norm) if norm.with_bias => (&["x", "residual", "bias"], &["weight"]),
            AddRmsNorm(_) => (&["x", "residual"], &["weight"]),
            Softmax(_) => (&["x"], &["mask"]),
            Matmul(_) if reads_c => (&["a", "b", "c"], &[]),
            Matmul(_) => (&["a", "b"], &["c"]),
            Linear(_) if reads_c => (&["a", "b", "c"], &["bias"]),
            Linear(_) => (&["a", "b"], &["c", "bias"]),
            Add(_) | Sub(_) | Mul(_) | Div(_) => (&["a", "b"], &[]),
            Select {} => (&["condition", "a", "b"], &[]),
            Gather {} => (&["table", "indices"], &[]),
            Scatter {} => (&["table", "x", "indices"], &[]),
            Fill { .. } | Uniform { .. } | Normal { .. } => (&[], &[]),
            _ => (&["x"], &[]),
        };
        let previous = match options {
            Matmul(_) | Linear(_) => Some("c"),
            Scatter {} => Some("table"),
            _ => options.in_place().then(|| required[0]),
        };
        Self {
            required,
            optional,
            previous,
        }
    }

    fn tensors(&self) -> impl Iterator<Item = &'static str> {
        self.required.iter().chain(self.optional).copied()
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = &'static str> {
        self.tensors().filter(|&name| Some(name) != self.previous)
    }

    pub(super) fn outputs(&self) -> Names {
        if self.required.contains(&"residual") {
            &["y", "sum"]
        } else {
            &["y"]
        }
    }

    /// The tensor that holds what an operand is read from.
    pub(super) fn name_in_file(&self, operand: &'static str) -> &'static str {
        self.previous.filter(|_| operand == "y").unwrap_or(operand)
    }

    pub(super) fn check_names(&self, tensors: &Tensors) -> Result<(), FileError> {
        let known: Vec<&str> = self
            .tensors()
            .chain(self.outputs().iter().copied())
            .collect();
        let found = tensors.keys().map(String::as_str);
        let unknown: Vec<_> = found.filter(|name| !known.contains(name)).take(5).collect();
        let absent = self
            .required
            .iter()
            .filter(|&&name| !tensors.contains_key(name));
        let mut faults: Vec<_> = absent
            .map(|name| format!("tensor `{name}` is missing"))
            .collect();
        faults.extend(
            unknown
                .iter()
                .map(|name| format!("tensor `{name}` is unknown")),
        );
        if faults.is_empty() {
            return Ok(());
        }
        let quoted = |names: Names| format!("`{}`", names.join("`, `"));
        let mut takes = match self.required {
            [] => "no input".into(),
            names => quoted(names),
        };
        if !self.optional.is_empty() {
            takes += &format!(", and optionally {}", quoted(self.optional));
        }
        let faults = faults.join(", ");
        Err(FileError::Tensor(format!(
            "{faults}; with these options the op takes {takes}"
        )))
    }

    /// What the output starts as, in its shape.
    pub(super) fn previous(
        &self,
        tensors: &Tensors,
        y: &TensorSpec,
    ) -> Result<Option<Tensor>, FileError> {
        let Some((name, data)) = self.previous.and_then(|name| tensors.get_key_value(name)) else {
            return Ok(None);
        };
        match data.layout().broadcast_to(y.shape()) {
            Ok(layout) if data.spec.dtype() == y.dtype() => Ok(Some(data.view(layout))),
            _ => Err(FileError::Tensor(format!(
                "tensor `{name}` is {}, but must have the dtype of the result, {y}, and broadcast to its shape",
                data.spec
            ))),
        }
    }
}

/// The dtype and shape of `y`.
pub(super) fn output(options: &Options, tensors: &Tensors) -> Result<TensorSpec, Error> {
    use Options::*;
    let get = |name| {
        tensors
            .get(name)
            .map(|tensor| tensor.spec)
            .ok_or_else(|| missing(name))
    };
    let reduced = |axis| {
        let mut shape = get("x")?.shape().to_vec();
        shape.remove(Options::resolve_axis(axis, &shape)?);
        Ok::<_, Error>(shape)
    };
    let broadcast = || broadcast_shapes(get("a")?.shape(), get("b")?.shape());
    let (dtype, shape) = match options {
        Matmul(_) | Linear(_) => {
            let (a, b) = (get("a")?, get("b")?);
            (a.dtype(), self::Matmul::output_shape(a.shape(), b.shape())?)
        }
        Add(_) | Sub(_) | Mul(_) | Div(_) => (get("a")?.dtype(), broadcast()?),
        Select {} => {
            let shape = broadcast_shapes(get("condition")?.shape(), &broadcast()?)?;
            (get("a")?.dtype(), shape)
        }
        Sum(along) | Mean(along) | Max(along) => (get("x")?.dtype(), reduced(along.axis)?),
        Argmax { axis, dtype } => (dtype.0, reduced(*axis)?),
        Cast { dtype } => (dtype.0, get("x")?.shape().to_vec()),
        Gather {} => {
            let (table, count) = (get("table")?, get("indices")?.layout().len());
            (
                table.dtype(),
                vec![count, table.layout().split_last_axis().1],
            )
        }
        Scatter {} => return get("table"),
        Fill { dtype, shape, .. } | Uniform { dtype, shape, .. } | Normal { dtype, shape, .. } => {
            (dtype.0, shape.clone())
        }
        _ => return get("x"),
    };
    TensorSpec::contiguous(dtype, &shape)
}
