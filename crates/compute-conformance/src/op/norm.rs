pub(super) use compute_core::op::Norm;
use compute_core::op::{BinaryFunction, NormKind};
use compute_core::{DType, Op, Result, TensorSpec};

use super::binary;
use crate::contract::{Allowed, Arithmetic, round};
use crate::family::{Bounds, Family, Form, Member, Specs, of_variant};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::suspect::{Mistake, Suspect};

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

/// The kind of a member, and whether it adds a residual.
fn variant(name: &str) -> (NormKind, bool) {
    let kind = if name.ends_with("rms_norm") {
        NormKind::Rms
    } else {
        NormKind::Layer
    };
    (kind, name.starts_with("add_"))
}

impl Family for Norm {
    fn members() -> Vec<Member> {
        let weights = [
            ("layer_norm", 5),
            ("rms_norm", 4),
            ("add_layer_norm", 3),
            ("add_rms_norm", 3),
        ];
        weights
            .map(|(name, weight)| Member::new(name, DType::FLOATS, weight))
            .into()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let (kind, fused) = variant(name);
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
        Ok(Options::new(name).with("eps", eps))
    }

    fn form(options: &Options) -> Result<Form> {
        let (kind, fused) = variant(&options.name);
        let is_rms = kind == NormKind::Rms;
        Ok(Form {
            options: if is_rms {
                &["eps", "with_bias"]
            } else {
                &["eps"]
            },
            required: match (fused, options.get_or("with_bias", false)?) {
                (false, false) => &["x"],
                (false, true) => &["x", "bias"],
                (true, false) => &["x", "residual"],
                (true, true) => &["x", "residual", "bias"],
            },
            optional: if is_rms {
                &["weight"]
            } else {
                &["weight", "bias"]
            },
            results: if fused { &["y", "sum"] } else { &["y"] },
            previous: &[],
        })
    }

    fn results(options: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        let (_, fused) = variant(&options.name);
        Ok(vec![tensors.get("x")?; 1 + usize::from(fused)])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let ((kind, fused), eps) = (variant(&options.name), options.get_or("eps", 1e-5)?);
        let mut norm = Self::new(kind, eps, on.get("x")?, on.get("y")?)?;
        if fused {
            norm = norm.with_residual(on.get("residual")?, on.get("sum")?)?;
        }
        let norm = on.optional(norm, "weight", Self::with_weight)?;
        Ok(on.optional(norm, "bias", Self::with_bias)?.into())
    }

    of_variant!(Norm);

    fn options(&self) -> Option<Options> {
        let with_bias = self.kind() == NormKind::Rms && self.bias().is_some();
        let options = Options::new(Op::from(self.clone()).name()).with("eps", self.eps());
        Some(options.with_if(with_bias, "with_bias", true))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let (dtype, width) = (self.x().dtype(), self.width());
        let arithmetic = Arithmetic(dtype);
        let (x, normalised) = normalise(self, problem)?;
        let [weight, bias] = parameters(self, problem);

        let mut y = Vec::with_capacity(x.len());
        for (row, normalised) in x.chunks(width).zip(normalised.chunks(width)) {
            let is_constant = self.kind() == NormKind::Layer && row.iter().all(|&x| x == row[0]);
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
                    let inherited =
                        w.abs() * arithmetic.scaled(NORMALISED_ERROR) * n.abs().max(1.0);
                    let own = 2.0 * arithmetic.roundoff() * ((w * n).abs() + b.abs());
                    arithmetic.within(value, inherited + own)
                }
            }));
        }
        let sum = self.residual().map(|residual| {
            binary::allowed(
                BinaryFunction::Add,
                problem.input(self.x()),
                problem.input(residual),
            )
        });
        [Ok(y)].into_iter().chain(sum).collect()
    }

    fn suspects(&self, problem: &Problem) -> Result<Vec<Suspect>> {
        let (dtype, (_, normalised)) = (self.y().dtype(), normalise(self, problem)?);
        let [weight, bias] = parameters(self, problem);
        let columns = weight.iter().zip(&bias).cycle();
        let stepwise = (normalised.iter().zip(columns))
            .map(|(&n, (w, b))| round(w * round(n, dtype), dtype) + b);
        let mut suspects = Suspect::reduced_precision(dtype);
        if dtype.is_half() {
            let what = format!(
                "rounding to {dtype} before the weight; the contract rounds once, at the end"
            );
            suspects.push(Suspect::new(what, Mistake::Gives(stepwise.collect())));
        }
        Ok(suspects)
    }
}

/// The rows, with any residual added, and their normalised values.
fn normalise(op: &Norm, problem: &Problem) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut x = problem.input(op.x()).values();
    if let Some(residual) = op.residual() {
        let pairs = x.iter_mut().zip(problem.input(residual).values());
        pairs.for_each(|(x, residual)| *x = round(*x + residual, op.x().dtype()));
    }
    let spec = wide(op.x().shape())?;
    let normalised = evaluate(Norm::new(op.kind(), op.eps(), spec, spec)?, &[&x])?;
    Ok((x, normalised))
}

/// The weight and the bias, or what stands for them.
fn parameters(op: &Norm, problem: &Problem) -> [Vec<f64>; 2] {
    [(op.weight(), 1.0), (op.bias(), 0.0)].map(|(operand, absent)| match operand {
        Some(operand) => problem.input(operand).values(),
        None => vec![absent; op.width()],
    })
}
