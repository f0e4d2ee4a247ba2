use compute_core::op::{
    Activation, Binary, BinaryFunction, BinaryInPlace, Cast, Distribution, Fill, Gather, GeluForm,
    Matmul, Norm, NormKind, Precision, Random, Reduce, Reduction, Scatter, Select, Softmax,
    StridedCopy, Unary, UnaryFunction, UnaryInPlace,
};
use compute_core::{Error, Op, Result, Scalar, TensorSpec};

use super::*;

/// Finds operands by name.
struct Operands<'a> {
    find: &'a dyn Fn(&str) -> Option<TensorSpec>,
    in_place: bool,
}

impl Options {
    /// The op with these options on the operands that `find` gives.
    pub(crate) fn build(&self, find: &dyn Fn(&str) -> Option<TensorSpec>) -> Result<Op> {
        let in_place = self.in_place();
        let on = Operands { find, in_place };
        let y = on.get("y")?;
        match *self {
            Self::Gelu(gelu) => on.unary(UnaryFunction::Gelu(match gelu.approximate {
                Approximation::None => GeluForm::Erf,
                Approximation::Tanh => GeluForm::Tanh,
            })),
            Self::Exp(_) => on.unary(UnaryFunction::Exp),
            Self::Sqrt(_) => on.unary(UnaryFunction::Sqrt),
            Self::Tanh(_) => on.unary(UnaryFunction::Tanh),
            Self::Silu(_) => on.unary(UnaryFunction::Silu),
            Self::Relu(_) => on.unary(UnaryFunction::Relu),
            Self::Affine(AffineOptions { scale, shift, .. }) => {
                on.unary(UnaryFunction::Affine { scale, shift })
            }
            Self::Add(_) => on.binary(BinaryFunction::Add),
            Self::Sub(_) => on.binary(BinaryFunction::Sub),
            Self::Mul(_) => on.binary(BinaryFunction::Mul),
            Self::Div(_) => on.binary(BinaryFunction::Div),
            Self::LayerNorm(norm) | Self::AddLayerNorm(norm) => on.norm(NormKind::Layer, norm.eps),
            Self::RmsNorm(norm) | Self::AddRmsNorm(norm) => on.norm(NormKind::Rms, norm.eps),
            Self::Softmax(options) => on.softmax(options),
            Self::Matmul(matmul) => on.linear(LinearOptions {
                alpha: matmul.alpha,
                beta: matmul.beta,
                precision: matmul.precision,
                activation: ActivationName::None,
            }),
            Self::Linear(options) => on.linear(options),
            Self::Sum(options) => on.reduce(Reduction::Sum, options.axis),
            Self::Mean(options) => on.reduce(Reduction::Mean, options.axis),
            Self::Max(options) => on.reduce(Reduction::Max, options.axis),
            Self::Argmax { axis, .. } => on.reduce(Reduction::ArgMax, axis),
            Self::Copy {} => Ok(StridedCopy::new(on.get("x")?, y)?.into()),
            Self::Cast { .. } => Ok(Cast::new(on.get("x")?, y)?.into()),
            Self::Select {} => {
                Ok(Select::new(on.get("condition")?, on.get("a")?, on.get("b")?, y)?.into())
            }
            Self::Gather {} => Ok(Gather::new(on.get("table")?, on.get("indices")?, y)?.into()),
            Self::Scatter {} => Ok(Scatter::new(on.get("x")?, on.get("indices")?, y)?.into()),
            Self::Fill { ref value, .. } => Ok(Fill::new(parse_scalar(value)?, y)?.into()),
            Self::Uniform {
                low,
                high,
                seed,
                first_block,
                ..
            } => Ok(Random::new(Distribution::Uniform { low, high }, seed, first_block, y)?.into()),
            Self::Normal {
                mean,
                deviation,
                seed,
                first_block,
                ..
            } => {
                let distribution = Distribution::Normal { mean, deviation };
                Ok(Random::new(distribution, seed, first_block, y)?.into())
            }
        }
    }

    /// An axis of `shape`, counted from the end if it is negative.
    pub(crate) fn resolve_axis(axis: isize, shape: &[usize]) -> Result<usize> {
        let from_start = if axis < 0 {
            shape.len().checked_add_signed(axis)
        } else {
            Some(axis.unsigned_abs())
        };
        let found = from_start.filter(|&axis| axis < shape.len());
        found.ok_or_else(|| Error::Shape {
            op: "reduce",
            detail: format!("{shape:?} has no axis {axis}"),
        })
    }
}

fn parse_scalar(text: &str) -> Result<Scalar> {
    let parsed = text.parse().map(Scalar::Int);
    let parsed = parsed.or_else(|_| text.parse().map(Scalar::Float));
    parsed.map_err(|_| Error::InvalidArgument {
        op: "fill",
        detail: format!("the value `{text}` is not a number"),
    })
}

impl Operands<'_> {
    fn get(&self, name: &str) -> Result<TensorSpec> {
        (self.find)(name).ok_or_else(|| missing(name))
    }

    /// Adds the operand `name` to `op`, if there is one.
    fn optional<T>(&self, op: T, name: &str, add: fn(T, TensorSpec) -> Result<T>) -> Result<T> {
        match (self.find)(name) {
            Some(spec) => add(op, spec),
            None => Ok(op),
        }
    }

    fn unary(&self, function: UnaryFunction) -> Result<Op> {
        if self.in_place {
            return Ok(UnaryInPlace::new(function, self.get("y")?)?.into());
        }
        Ok(Unary::new(function, self.get("x")?, self.get("y")?)?.into())
    }

    fn binary(&self, function: BinaryFunction) -> Result<Op> {
        let (b, y) = (self.get("b")?, self.get("y")?);
        if self.in_place {
            return Ok(BinaryInPlace::new(function, b, y)?.into());
        }
        Ok(Binary::new(function, self.get("a")?, b, y)?.into())
    }

    fn norm(&self, kind: NormKind, eps: f64) -> Result<Op> {
        let mut norm = Norm::new(kind, eps, self.get("x")?, self.get("y")?)?;
        if let Some(residual) = (self.find)("residual") {
            norm = norm.with_residual(residual, self.get("sum")?)?;
        }
        let norm = self.optional(norm, "weight", Norm::with_weight)?;
        Ok(self.optional(norm, "bias", Norm::with_bias)?.into())
    }

    fn softmax(&self, options: SoftmaxOptions) -> Result<Op> {
        let softmax = Softmax::new(self.get("x")?, self.get("y")?)?
            .with_scale(options.scale)?
            .with_causal(options.causal);
        Ok(self.optional(softmax, "mask", Softmax::with_mask)?.into())
    }

    fn reduce(&self, reduction: Reduction, axis: isize) -> Result<Op> {
        let x = self.get("x")?;
        let axis = Options::resolve_axis(axis, x.shape())?;
        Ok(Reduce::new(reduction, axis, x, self.get("y")?)?.into())
    }

    fn linear(&self, options: LinearOptions) -> Result<Op> {
        let matmul = Matmul::new(self.get("a")?, self.get("b")?, self.get("y")?)?
            .with_alpha(options.alpha)?
            .with_beta(options.beta)?
            .with_precision(match options.precision {
                PrecisionName::Full => Precision::Full,
                PrecisionName::Split => Precision::Split,
                PrecisionName::Tf32 => Precision::Tf32,
            });
        let matmul = self.optional(matmul, "bias", Matmul::with_bias)?;
        let activation = match options.activation {
            ActivationName::None => return Ok(matmul.into()),
            ActivationName::GeluErf => Activation::Gelu(GeluForm::Erf),
            ActivationName::GeluTanh => Activation::Gelu(GeluForm::Tanh),
            ActivationName::Relu => Activation::Relu,
            ActivationName::Silu => Activation::Silu,
        };
        Ok(matmul.with_activation(activation).into())
    }
}
