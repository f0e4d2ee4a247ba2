//! The ops whose speed is that of memory.

use compute_core::op::{
    Binary, BinaryFunction, Cast, Compare, Comparison, Cumsum, GeluForm, Norm, NormKind, Reduce,
    Reduction, Softmax, StridedCopy, Unary, UnaryFunction,
};
use compute_core::{DType, Op, Result, TensorSpec};

use super::workload::{Request, Sliced, Workload};

pub const WORKLOADS: &[Workload] = &[
    rows("gelu_erf", true, |request| {
        unary(request, UnaryFunction::Gelu(GeluForm::Erf))
    }),
    rows("gelu_tanh", true, |request| {
        unary(request, UnaryFunction::Gelu(GeluForm::Tanh))
    }),
    rows("layer_norm", true, |request| {
        Ok(norm(request, NormKind::Layer)?.into())
    }),
    rows("rms_norm", true, |request| {
        Ok(norm(request, NormKind::Rms)?.into())
    }),
    rows("add_layer_norm", true, |request| {
        add_norm(request, NormKind::Layer)
    }),
    rows("add_rms_norm", false, |request| {
        add_norm(request, NormKind::Rms)
    }),
    rows("softmax", true, softmax),
    rows("silu", false, |request| unary(request, UnaryFunction::Silu)),
    rows("log", false, |request| unary(request, UnaryFunction::Log)),
    rows("sin", false, |request| unary(request, UnaryFunction::Sin)),
    rows("erf", false, |request| unary(request, UnaryFunction::Erf)),
    rows("round", false, |request| {
        unary(request, UnaryFunction::Round)
    }),
    rows("reciprocal", false, |request| {
        unary(request, UnaryFunction::Reciprocal)
    }),
    rows("sigmoid", false, |request| {
        unary(request, UnaryFunction::Sigmoid)
    }),
    rows("elu", false, |request| {
        unary(request, UnaryFunction::Elu { alpha: 1.0 })
    }),
    rows("powf", false, |request| {
        unary(request, UnaryFunction::Powf { exponent: 3.0 })
    }),
    rows("add", false, |request| binary(request, BinaryFunction::Add)),
    rows("maximum", false, |request| {
        binary(request, BinaryFunction::Maximum)
    }),
    rows("pow", false, |request| binary(request, BinaryFunction::Pow)),
    rows("less", false, less),
    rows("cumsum", false, cumsum),
    rows("sum", false, |request| reduce(request, Reduction::Sum)),
    rows("max", false, |request| reduce(request, Reduction::Max)),
    rows("copy", false, copy),
    rows("cast", false, cast),
    Workload {
        name: "transpose",
        by_default: false,
        ranks: &[3],
        sliced: Sliced::First(1),
        gpu_shape: &[64, 1024, 1024],
        cpu_shape: &[1, 512, 768],
        build: transpose,
    },
];

const fn rows(
    name: &'static str,
    by_default: bool,
    build: fn(&Request<'_>) -> Result<Op>,
) -> Workload {
    Workload {
        name,
        by_default,
        ranks: &[2],
        sliced: Sliced::Largest,
        gpu_shape: &[16384, 4096],
        cpu_shape: &[512, 768],
        build,
    }
}

fn first(request: &Request<'_>) -> Result<TensorSpec> {
    request.placed(request.arrangement.first(request.shape)?)
}

fn second(request: &Request<'_>) -> Result<TensorSpec> {
    request.placed(request.arrangement.second(request.shape)?)
}

fn input_and_output(request: &Request<'_>) -> Result<(TensorSpec, TensorSpec)> {
    Ok((first(request)?, request.output(request.shape)?))
}

/// The same with the axis last.
fn in_rows(request: &Request<'_>) -> Result<(TensorSpec, TensorSpec)> {
    let (x, y) = input_and_output(request)?;
    let axes = (
        request.arrangement.axis(request.shape),
        request.shape.len() - 1,
    );
    let turned = |it: TensorSpec| {
        Result::Ok(TensorSpec::new(
            it.dtype(),
            it.layout().transpose(axes.0, axes.1)?,
        ))
    };
    Ok((turned(x)?, turned(y)?))
}

fn unary(request: &Request<'_>, function: UnaryFunction) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(Unary::new(function, x, y)?.into())
}

fn copy(request: &Request<'_>) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(StridedCopy::new(x, y)?.into())
}

/// To f32, or from it to bf16.
fn cast(request: &Request<'_>) -> Result<Op> {
    let dtype = if request.dtype == DType::F32 {
        DType::BF16
    } else {
        DType::F32
    };
    Ok(Cast::new(
        first(request)?,
        TensorSpec::contiguous(dtype, request.shape)?,
    )?
    .into())
}

/// With the parameters that models give it: a weight, and for LayerNorm a bias.
fn norm(request: &Request<'_>, kind: NormKind) -> Result<Norm> {
    let (x, y) = in_rows(request)?;
    let parameter = TensorSpec::contiguous(request.dtype, &x.shape()[x.shape().len() - 1..])?;
    let norm = Norm::new(kind, 1e-5, x, y)?.with_weight(parameter)?;
    if kind == NormKind::Layer {
        norm.with_bias(parameter)
    } else {
        Ok(norm)
    }
}

fn add_norm(request: &Request<'_>, kind: NormKind) -> Result<Op> {
    let (residual, sum) = in_rows(request)?;
    Ok(norm(request, kind)?.with_residual(residual, sum)?.into())
}

fn softmax(request: &Request<'_>) -> Result<Op> {
    let (x, y) = in_rows(request)?;
    Ok(Softmax::new(x, y)?.into())
}

fn binary(request: &Request<'_>, function: BinaryFunction) -> Result<Op> {
    let (a, y) = input_and_output(request)?;
    Ok(Binary::new(function, a, second(request)?, y)?.into())
}

fn less(request: &Request<'_>) -> Result<Op> {
    let y = TensorSpec::contiguous(DType::U8, request.shape)?;
    Ok(Compare::new(Comparison::Less, first(request)?, second(request)?, y)?.into())
}

fn cumsum(request: &Request<'_>) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(Cumsum::new(request.arrangement.axis(request.shape), x, y)?.into())
}

fn reduce(request: &Request<'_>, reduction: Reduction) -> Result<Op> {
    let (axis, mut shape) = (
        request.arrangement.axis(request.shape),
        request.shape.to_vec(),
    );
    shape.remove(axis);
    Ok(Reduce::new(reduction, axis, first(request)?, request.output(&shape)?)?.into())
}

fn transpose(request: &Request<'_>) -> Result<Op> {
    let stored = request.input(&[request.shape[0], request.shape[2], request.shape[1]])?;
    let x = TensorSpec::new(request.dtype, stored.layout().transpose(1, 2)?);
    Ok(StridedCopy::new(x, request.output(request.shape)?)?.into())
}
