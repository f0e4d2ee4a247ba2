//! The ops whose speed is that of memory.

use compute_core::op::{
    Binary, BinaryFunction, Compare, Comparison, Cumsum, GeluForm, Norm, NormKind, Reduce,
    Reduction, Softmax, StridedCopy, Unary, UnaryFunction,
};
use compute_core::{DType, Op, Result, TensorSpec};

use super::workload::{Request, Workload};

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
    rows("sum", false, sum),
    Workload {
        name: "transpose",
        by_default: false,
        ranks: &[3],
        sliced_sizes: 1,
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
        sliced_sizes: 1,
        gpu_shape: &[16384, 4096],
        cpu_shape: &[512, 768],
        build,
    }
}

fn input_and_output(request: &Request<'_>) -> Result<(TensorSpec, TensorSpec)> {
    Ok((
        request.input(request.shape)?,
        request.output(request.shape)?,
    ))
}

fn unary(request: &Request<'_>, function: UnaryFunction) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(Unary::new(function, x, y)?.into())
}

/// With the parameters that models give it: a weight, and for LayerNorm a bias.
fn norm(request: &Request<'_>, kind: NormKind) -> Result<Norm> {
    let (x, y) = input_and_output(request)?;
    let parameter = TensorSpec::contiguous(request.dtype, &request.shape[1..])?;
    let norm = Norm::new(kind, 1e-5, x, y)?.with_weight(parameter)?;
    if kind == NormKind::Layer {
        norm.with_bias(parameter)
    } else {
        Ok(norm)
    }
}

fn add_norm(request: &Request<'_>, kind: NormKind) -> Result<Op> {
    let (residual, sum) = input_and_output(request)?;
    Ok(norm(request, kind)?.with_residual(residual, sum)?.into())
}

fn softmax(request: &Request<'_>) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(Softmax::new(x, y)?.into())
}

fn binary(request: &Request<'_>, function: BinaryFunction) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(Binary::new(function, x, x, y)?.into())
}

fn less(request: &Request<'_>) -> Result<Op> {
    let (x, y) = (
        request.input(request.shape)?,
        TensorSpec::contiguous(DType::U8, request.shape)?,
    );
    Ok(Compare::new(Comparison::Less, x, x, y)?.into())
}

fn cumsum(request: &Request<'_>) -> Result<Op> {
    let (x, y) = input_and_output(request)?;
    Ok(Cumsum::new(1, x, y)?.into())
}

fn sum(request: &Request<'_>) -> Result<Op> {
    let (x, y) = (
        request.input(request.shape)?,
        request.output(&request.shape[..1])?,
    );
    Ok(Reduce::new(Reduction::Sum, 1, x, y)?.into())
}

fn transpose(request: &Request<'_>) -> Result<Op> {
    let stored = request.input(&[request.shape[0], request.shape[2], request.shape[1]])?;
    let x = TensorSpec::new(request.dtype, stored.layout().transpose(1, 2)?);
    Ok(StridedCopy::new(x, request.output(request.shape)?)?.into())
}
