use compute_core::op::{
    Activation, BinaryFunction, Distribution, GeluForm, Matmul, Norm, NormKind, Precision, Random,
    Reduce, Reduction, UnaryFunction,
};
use compute_core::{Error, Op, Result, Scalar};

use super::*;

impl Options {
    pub(crate) fn of(op: &Op) -> Result<Self> {
        let options = match op {
            Op::Copy(_) => Some(Self::Copy {}),
            Op::Cast(cast) => Some(Self::Cast {
                dtype: DTypeName(cast.y().dtype()),
            }),
            Op::Fill(fill) => Some(Self::Fill {
                value: match fill.value() {
                    Scalar::Int(value) => value.to_string(),
                    other => format!("{:?}", other.to_f64()),
                },
                dtype: DTypeName(fill.y().dtype()),
                shape: fill.y().shape().to_vec(),
            }),
            Op::Random(random) => Self::of_random(random),
            Op::Unary(unary) => Self::of_unary(unary.function(), false),
            Op::UnaryInPlace(unary) => Self::of_unary(unary.function(), true),
            Op::Binary(binary) => Self::of_binary(binary.function(), false),
            Op::BinaryInPlace(binary) => Self::of_binary(binary.function(), true),
            Op::Select(_) => Some(Self::Select {}),
            Op::Norm(norm) => Self::of_norm(norm),
            Op::Softmax(softmax) => Some(Self::Softmax(SoftmaxOptions {
                scale: softmax.scale(),
                causal: softmax.causal(),
            })),
            Op::Reduce(reduce) => Self::of_reduce(reduce),
            Op::Gather(_) => Some(Self::Gather {}),
            Op::Scatter(_) => Some(Self::Scatter {}),
            Op::Matmul(matmul) => Self::of_matmul(matmul),
            _ => None,
        };
        options.ok_or_else(|| Error::Unsupported {
            device: "the conformance kit".into(),
            what: op.to_string(),
        })
    }

    pub(crate) fn of_unary(function: UnaryFunction, in_place: bool) -> Option<Self> {
        let gelu = |approximate| GeluOptions {
            approximate,
            in_place,
        };
        let plain = Elementwise { in_place };
        Some(match function {
            UnaryFunction::Gelu(GeluForm::Erf) => Self::Gelu(gelu(Approximation::None)),
            UnaryFunction::Gelu(GeluForm::Tanh) => Self::Gelu(gelu(Approximation::Tanh)),
            UnaryFunction::Exp => Self::Exp(plain),
            UnaryFunction::Sqrt => Self::Sqrt(plain),
            UnaryFunction::Tanh => Self::Tanh(plain),
            UnaryFunction::Silu => Self::Silu(plain),
            UnaryFunction::Relu => Self::Relu(plain),
            UnaryFunction::Affine { scale, shift } => Self::Affine(AffineOptions {
                scale,
                shift,
                in_place,
            }),
            _ => return None,
        })
    }

    pub(crate) fn of_binary(function: BinaryFunction, in_place: bool) -> Option<Self> {
        let plain = Elementwise { in_place };
        Some(match function {
            BinaryFunction::Add => Self::Add(plain),
            BinaryFunction::Sub => Self::Sub(plain),
            BinaryFunction::Mul => Self::Mul(plain),
            BinaryFunction::Div => Self::Div(plain),
            _ => return None,
        })
    }

    fn of_random(random: &Random) -> Option<Self> {
        let (seed, first_block) = (random.seed(), random.first_block());
        let (dtype, shape) = (DTypeName(random.y().dtype()), random.y().shape().to_vec());
        Some(match random.distribution() {
            Distribution::Uniform { low, high } => Self::Uniform {
                low,
                high,
                seed,
                first_block,
                dtype,
                shape,
            },
            Distribution::Normal { mean, deviation } => Self::Normal {
                mean,
                deviation,
                seed,
                first_block,
                dtype,
                shape,
            },
            _ => return None,
        })
    }

    fn of_norm(norm: &Norm) -> Option<Self> {
        let (eps, with_bias) = (norm.eps(), norm.bias().is_some());
        let (layer, rms) = (LayerNormOptions { eps }, RmsNormOptions { eps, with_bias });
        Some(match (norm.kind(), norm.residual()) {
            (NormKind::Layer, None) => Self::LayerNorm(layer),
            (NormKind::Layer, Some(_)) => Self::AddLayerNorm(layer),
            (NormKind::Rms, None) => Self::RmsNorm(rms),
            (NormKind::Rms, Some(_)) => Self::AddRmsNorm(rms),
            _ => return None,
        })
    }

    fn of_reduce(reduce: &Reduce) -> Option<Self> {
        let last = ReduceOptions::default();
        Some(match reduce.reduction() {
            Reduction::Sum => Self::Sum(last),
            Reduction::Mean => Self::Mean(last),
            Reduction::Max => Self::Max(last),
            Reduction::ArgMax => Self::Argmax {
                axis: last.axis,
                dtype: DTypeName(reduce.y().dtype()),
            },
            _ => return None,
        })
    }

    fn of_matmul(matmul: &Matmul) -> Option<Self> {
        let (alpha, beta) = (matmul.alpha(), matmul.beta());
        let precision = match matmul.precision() {
            Precision::Full => PrecisionName::Full,
            Precision::Split => PrecisionName::Split,
            Precision::Tf32 => PrecisionName::Tf32,
            _ => return None,
        };
        let activation = match matmul.activation() {
            None if matmul.bias().is_none() => {
                return Some(Self::Matmul(MatmulOptions {
                    alpha,
                    beta,
                    precision,
                }));
            }
            None => ActivationName::None,
            Some(Activation::Gelu(GeluForm::Erf)) => ActivationName::GeluErf,
            Some(Activation::Gelu(GeluForm::Tanh)) => ActivationName::GeluTanh,
            Some(Activation::Relu) => ActivationName::Relu,
            Some(Activation::Silu) => ActivationName::Silu,
            Some(_) => return None,
        };
        Some(Self::Linear(LinearOptions {
            alpha,
            beta,
            activation,
            precision,
        }))
    }
}
