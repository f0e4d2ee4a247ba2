pub(super) mod bound;
mod generate;
pub(super) mod limit;

pub(super) use compute_core::op::Matmul;
use compute_core::op::{Activation, GeluForm, Operand, Precision};
use compute_core::{DType, Op, Result, TensorSpec};

use super::unary::OTHER_GELU;
use crate::family::{Bounds, Family, Form, Limit, Member, Specs};
use crate::generate::Source;
use crate::options::{Options, word};
use crate::problem::Problem;
use crate::suspect::{Format, Mistake, Suspect};
use crate::tensor::Tensor;
use generate::WIDENING;

const PRECISIONS: &[(&str, Precision)] = &[
    ("full", Precision::Full),
    ("split", Precision::Split),
    ("tf32", Precision::Tf32),
];
pub(super) const ACTIVATIONS: &[(&str, Option<Activation>)] = &[
    ("none", None),
    ("gelu_erf", Some(Activation::Gelu(GeluForm::Erf))),
    ("gelu_tanh", Some(Activation::Gelu(GeluForm::Tanh))),
    ("relu", Some(Activation::Relu)),
    ("silu", Some(Activation::Silu)),
];

impl Family for Matmul {
    fn members() -> Vec<Member> {
        vec![
            Member::new("matmul", DType::FLOATS, 9),
            Member::new("linear", DType::FLOATS, 6),
            Member::new(WIDENING, &[DType::F16, DType::BF16], 3),
        ]
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        generate::generate(name, source)
    }

    fn form(options: &Options) -> Result<Form> {
        let (is_linear, reads_c) = (
            options.name != "matmul",
            options.get_or("beta", 0.0)? != 0.0,
        );
        Ok(Form {
            options: if is_linear {
                &["alpha", "beta", "activation", "precision"]
            } else {
                &["alpha", "beta", "precision"]
            },
            required: if reads_c {
                &["a", "b", "c"]
            } else {
                &["a", "b"]
            },
            optional: match (is_linear, reads_c) {
                (false, false) => &["c"],
                (false, true) => &[],
                (true, false) => &["c", "bias"],
                (true, true) => &["bias"],
            },
            results: &["y"],
            previous: &[("y", "c")],
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (a, b) = (tensors.get("a")?, tensors.get("b")?);
        let shape = Self::output_shape(a.shape(), b.shape())?;
        let dtype = if options.name == WIDENING {
            DType::F32
        } else {
            a.dtype()
        };
        Ok(vec![TensorSpec::contiguous(dtype, &shape)?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let new = if options.name == WIDENING {
            Self::widening
        } else {
            Self::new
        };
        let matmul = new(on.get("a")?, on.get("b")?, on.get("y")?)?
            .with_alpha(options.get_or("alpha", 1.0)?)?
            .with_beta(options.get_or("beta", 0.0)?)?
            .with_precision(options.choice("precision", PRECISIONS)?);
        let matmul = on.optional(matmul, "bias", Self::with_bias)?;
        Ok(match options.choice("activation", ACTIVATIONS)? {
            Some(activation) => matmul.with_activation(activation).into(),
            None => matmul.into(),
        })
    }

    fn of(op: &Op) -> Option<Self> {
        match op {
            Op::Matmul(op) => Some(op.clone()),
            Op::WideningMatmul(op) => Some(op.matmul().clone()),
            _ => None,
        }
    }

    fn options(&self) -> Option<Options> {
        let is_linear = self.bias().is_some() || self.activation().is_some();
        let name = match (self.a().dtype() == self.y().dtype(), is_linear) {
            (true, false) => "matmul",
            (true, true) => "linear",
            (false, _) => WIDENING,
        };
        let is_reduced = self.precision() != Precision::Full;
        let options = Options::new(name)
            .with("alpha", self.alpha())
            .with("beta", self.beta())
            .with_if(
                is_linear,
                "activation",
                word(ACTIVATIONS, self.activation())?,
            )
            .with_if(is_reduced, "precision", word(PRECISIONS, self.precision())?);
        Some(options)
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        Ok(vec![bound::allowed(problem, self)?])
    }

    fn products(&self) -> u64 {
        (self.y().layout().len() as u64).saturating_mul(self.k() as u64)
    }

    fn footprint(&self, operand: &Operand, data: Option<&Tensor>) -> usize {
        match (operand.name(), data) {
            ("a" | "b", Some(data)) => bound::unshared(data.layout()).len(),
            _ => operand.layout().len(),
        }
    }

    fn limit<'a>(&'a self, problem: &'a Problem) -> Result<Option<Limit<'a>>> {
        limit::limit(problem, self)
    }

    fn suspects(&self, _: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Vec::new();
        if self.a().dtype() == DType::F32 && self.precision() != Precision::Tf32 {
            let what = r#"reduced precision: inputs rounded to TF32 or f16; `"precision":"tf32"` allows that"#;
            suspects.extend([false, true].map(|truncates| {
                let format = Format::Tf32 { truncates };
                Suspect::new(
                    what,
                    Mistake::Rounds {
                        format,
                        result: false,
                    },
                )
            }));
        }
        suspects.extend(Suspect::reduced_precision(self.y().dtype()));
        if let Some(Activation::Gelu(form)) = self.activation() {
            let other = if form == GeluForm::Erf {
                "gelu_tanh"
            } else {
                "gelu_erf"
            };
            suspects.push(Suspect::option(OTHER_GELU, "activation", other));
        }
        Ok(suspects)
    }
}
