use compute_core::Result;
use compute_core::op::{BinaryFunction, Norm, NormKind, Operand};

use crate::Case;
use crate::contract::{Allowed, Arithmetic, round};
use crate::generate::{Source, Values};
use crate::options::{LayerNormOptions, Options, RmsNormOptions};
use crate::oracle::{evaluate, wide};

/// The error of a normalised value in f32: absolute up to 1, relative beyond.
const NORMALISED_ERROR: f64 = 4e-6;
/// The contract holds for values up to 1e30. This admits the bf16 nearest to that.
const LARGEST_VALUE: f64 = 1.01e30;

const ROWS: &[Values] = &[
    Values::Bell(1.0),
    Values::Bell(1.0),
    Values::Bell(30.0),
    // Here eps matters, and then decides.
    Values::Bell(3e-3),
    Values::Bell(1e-20),
    // Squares of these overflow f16, then f32.
    Values::Alternating(8000.0),
    Values::Bell(1e29),
    Values::Exponents(-20.0, 98.0),
    // A variance taken in one pass cancels on these.
    Values::Around(100.0),
    Values::Around(1e4),
    Values::Around(1e6),
    Values::Ramp(40000.0),
    Values::Constant(3.0),
    Values::Constant(1e20),
    Values::OneOf(&[0.0]),
    Values::Outlier(1e4),
    Values::NonFinite,
];
const RESIDUALS: &[Values] = &[Values::Bell(1.0), Values::Bell(1e-2), Values::Constant(2.0)];
const PARAMETERS: &[Values] = &[
    Values::Bell(1.0),
    Values::Between(0.5, 1.5),
    Values::Holes(0.0),
    Values::Exponents(-8.0, 8.0),
];

pub(super) fn generate(source: &mut Source<'_>, kind: NormKind, fused: bool) -> Result<Options> {
    let (dtype, shape) = (source.dtype, source.rows_shape());
    let width = &shape[shape.len() - 1..];
    source.input("x", dtype, &shape, ROWS)?;
    source.output("y", dtype, &shape, None)?;
    if fused {
        let own = if source.one_in(6) {
            source.collapse(&shape)
        } else {
            shape.clone()
        };
        source.input("residual", dtype, &own, RESIDUALS)?;
        source.output("sum", dtype, &shape, None)?;
    }
    let with_bias = source.one_in(4) == (kind == NormKind::Rms);
    let mut parameter_dtype = source.parameter_dtype();
    for (name, present) in [("weight", !source.one_in(4)), ("bias", with_bias)] {
        if present {
            source.input(name, parameter_dtype, width, PARAMETERS)?;
        }
        if source.one_in(8) {
            parameter_dtype = source.parameter_dtype();
        }
    }
    let eps = source.pick(&[1e-5, 1e-5, 1e-6, 1e-12, 1e-12, 1e-2, 1e-30]);
    // The residual alone makes it the fused op.
    Ok(match kind {
        NormKind::Layer => Options::LayerNorm(LayerNormOptions { eps }),
        _ => Options::RmsNorm(RmsNormOptions { eps, with_bias }),
    })
}

pub(super) fn allowed(case: &Case, op: &Norm) -> Result<Vec<Vec<Allowed>>> {
    let (dtype, width) = (op.x().dtype(), op.width());
    let arithmetic = Arithmetic(dtype);
    let mut x = case.input(op.x()).values();
    let mut outputs = Vec::new();
    if let Some(residual) = op.residual().map(|residual| case.input(residual)) {
        outputs.push(super::binary::allowed(
            BinaryFunction::Add,
            case.input(op.x()),
            residual,
        )?);
        let pairs = x.iter_mut().zip(residual.values());
        pairs.for_each(|(x, residual)| *x = round(*x + residual, dtype));
    }
    let spec = wide(op.x().shape())?;
    let normalised = evaluate(Norm::new(op.kind(), op.eps(), spec, spec)?, &[&x])?;
    let parameter = |operand: Option<&Operand>, absent| {
        operand.map_or_else(
            || vec![absent; width],
            |operand| case.input(operand).values(),
        )
    };
    let (weight, bias) = (parameter(op.weight(), 1.0), parameter(op.bias(), 0.0));

    let mut y = Vec::with_capacity(x.len());
    for (row, normalised) in x.chunks(width).zip(normalised.chunks(width)) {
        let is_constant = op.kind() == NormKind::Layer && row.iter().all(|&x| x == row[0]);
        let is_beyond = row.iter().any(|x| x.abs() > LARGEST_VALUE);
        let columns = normalised.iter().zip(weight.iter().zip(&bias));
        y.extend(columns.map(|(&n, (&w, &b))| match w * n + b {
            value if n.is_nan() => arithmetic.rounded(value),
            _ if is_beyond => Allowed::Anything,
            value if is_constant => arithmetic.rounded(value),
            // An infinite weight has no error to bound, but takes its sign from one.
            _ if w.is_infinite() && n.abs() <= NORMALISED_ERROR => Allowed::Anything,
            _ if w.is_finite() && arithmetic.overflows((w * n).abs()) => Allowed::Anything,
            value => {
                let inherited = w.abs() * arithmetic.scaled(NORMALISED_ERROR) * n.abs().max(1.0);
                let own = 2.0 * arithmetic.roundoff() * ((w * n).abs() + b.abs());
                arithmetic.within(value, inherited + own)
            }
        }));
    }
    outputs.insert(0, y);
    Ok(outputs)
}
