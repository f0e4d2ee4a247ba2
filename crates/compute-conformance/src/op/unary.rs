use std::f64::consts::{FRAC_PI_2, PI};

use compute_core::op::{GeluForm, Unary, UnaryFunction, UnaryInPlace, UnaryKind};
use compute_core::{DType, Op, Result, Scalar, TensorSpec};

use super::binary::POW_ULPS;
use crate::contract::{Allowed, Arithmetic, magnitude};
use crate::family::{Bounds, Family, Form, Member, Specs};
use crate::generate::{Source, Values};
use crate::options::{Options, word};
use crate::oracle::{evaluate, wide};
use crate::problem::Problem;
use crate::suspect::Suspect;

/// How exact a function must be.
enum Bound {
    Rounded,
    /// Rounded, and a zero has the right sign.
    Signed,
    Ulps(f64),
    /// Wide enough for a product that is rounded before the sum.
    Affine,
    /// Wide enough for an exponent that is rounded to f32.
    Power,
}

/// One row for each function.
fn bound(kind: UnaryKind) -> Bound {
    match kind {
        UnaryKind::GeluErf | UnaryKind::GeluTanh | UnaryKind::Silu => Bound::Ulps(8.0),
        UnaryKind::Exp | UnaryKind::Log | UnaryKind::Tanh => Bound::Ulps(4.0),
        UnaryKind::Sin | UnaryKind::Cos | UnaryKind::Erf => Bound::Ulps(4.0),
        UnaryKind::Sigmoid | UnaryKind::Elu => Bound::Ulps(8.0),
        UnaryKind::Sqrt | UnaryKind::Relu | UnaryKind::Reciprocal | UnaryKind::Sign => {
            Bound::Rounded
        }
        UnaryKind::Abs | UnaryKind::Neg | UnaryKind::Floor | UnaryKind::Ceil => Bound::Signed,
        UnaryKind::Round | UnaryKind::RoundAway => Bound::Signed,
        UnaryKind::Powf => Bound::Power,
        UnaryKind::Affine => Bound::Affine,
    }
}

/// A file's name for both forms of GELU, which its option `approximate` tells apart.
const GELU: &str = "gelu";
pub(super) const OTHER_GELU: &str = "the other form of GELU";
const GELU_FORMS: &[(&str, GeluForm)] = &[("none", GeluForm::Erf), ("tanh", GeluForm::Tanh)];

pub(super) const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Between(-6.0, 6.0),
    // GELU's negative tail leaves f32 at about -13; tanh built from exp overflows past 10.
    Values::Between(-15.0, 15.0),
    // exp and SiLU leave f32 at about -104 and 89.
    Values::Between(-110.0, 95.0),
    Values::Exponents(-30.0, 8.0),
    // Near 1, a logarithm is small and must not cancel.
    Values::Between(0.98, 1.02),
    Values::Bits,
    Values::SPECIAL,
];

/// Halves, and the numbers that adding a half would round wrongly.
const TIES: Values = Values::OneOf(&[
    0.5,
    -0.5,
    1.5,
    -1.5,
    2.5,
    -2.5,
    126.5,
    0.49999997,
    -0.49999997,
    0.49999999999999994,
    4194304.5,
    8388609.0,
]);
/// The f32 nearest to multiples of pi / 2, the last of them nearer than any other.
const QUARTER_TURNS: Values = Values::OneOf(&[
    PI,
    -FRAC_PI_2,
    252.898208,
    105414357.0,
    7.729178919452037e28,
]);

fn values(kind: UnaryKind) -> Vec<Values> {
    let own: &[Values] = match kind {
        UnaryKind::Sin | UnaryKind::Cos => &[
            QUARTER_TURNS,
            Values::Exponents(8.0, 24.0),
            Values::Exponents(20.0, 127.0),
        ],
        UnaryKind::Floor | UnaryKind::Ceil | UnaryKind::Round | UnaryKind::RoundAway => {
            &[TIES, TIES, Values::Integers(3)]
        }
        _ => &[],
    };
    [VALUES, own].concat()
}

pub(super) struct Function {
    function: UnaryFunction,
    in_place: bool,
}

impl Function {
    fn read(options: &Options) -> Result<Self> {
        let named = UnaryFunction::ALL
            .iter()
            .find(|function| function.name() == options.name);
        let function = match named {
            None => UnaryFunction::Gelu(options.choice("approximate", GELU_FORMS)?),
            Some(UnaryFunction::Affine { .. }) => UnaryFunction::Affine {
                scale: options.get_or("scale", 1.0)?,
                shift: options.get_or("shift", 0.0)?,
            },
            Some(UnaryFunction::Elu { .. }) => UnaryFunction::Elu {
                alpha: options.get_or("alpha", 1.0)?,
            },
            Some(UnaryFunction::Powf { .. }) => UnaryFunction::Powf {
                exponent: options.get("exponent")?,
            },
            Some(&function) => function,
        };
        let in_place = options.get_or("in_place", false)?;
        Ok(Self { function, in_place })
    }
}

impl Family for Function {
    fn members() -> Vec<Member> {
        let member = |function: &UnaryFunction| match function {
            UnaryFunction::Gelu(_) => Member {
                alias: Some(GELU),
                ..Member::new(function.name(), DType::FLOATS, 4)
            },
            _ => Member::new(function.name(), DType::FLOATS, 1),
        };
        UnaryFunction::ALL.iter().map(member).collect()
    }

    fn generate(name: &'static str, source: &mut Source<'_>) -> Result<Options> {
        let options = Options::new(name);
        let options = match name {
            "affine" => options
                .with("scale", source.pick(&[1.0, 0.0, -1.0, 0.1, 3.7, 1e-6, 1e4]))
                .with("shift", source.pick(&[0.0, 1.0, -0.3, 1e4])),
            "elu" => options.with("alpha", source.pick(&[1.0, 1.6732632423543772, 0.0, -0.5])),
            "powf" => options.with(
                "exponent",
                source.pick(&[2.0, 3.0, 0.5, -1.0, -0.5, 0.0, 1.0 / 3.0, 41.0, -7.25]),
            ),
            _ => options,
        };
        let values = &values(Self::read(&options)?.function.kind())[..];
        let (dtype, shape, in_place) = (source.dtype, source.any_shape(), source.one_in(4));
        if !in_place {
            source.input("x", dtype, &shape, values)?;
        }
        source.output("y", dtype, &shape, in_place.then_some(values))?;
        Ok(options.with("in_place", in_place))
    }

    fn form(options: &Options) -> Result<Form> {
        let in_place = Self::read(options)?.in_place;
        Ok(Form {
            options: match options.name.as_str() {
                GELU => &["approximate", "in_place"],
                "affine" => &["scale", "shift", "in_place"],
                "elu" => &["alpha", "in_place"],
                "powf" => &["exponent", "in_place"],
                _ => &["in_place"],
            },
            previous: if in_place { &[("y", "x")] } else { &[] },
            ..Form::plain(&["x"], &["y"])
        })
    }

    fn results(_: &Options, tensors: &Specs<'_>) -> Result<Vec<TensorSpec>> {
        Ok(vec![tensors.get("x")?])
    }

    fn build(options: &Options, on: &Specs<'_>) -> Result<Op> {
        let Self { function, in_place } = Self::read(options)?;
        if in_place {
            return Ok(UnaryInPlace::new(function, on.get("y")?)?.into());
        }
        Ok(Unary::new(function, on.get("x")?, on.get("y")?)?.into())
    }

    fn of(op: &Op) -> Option<Self> {
        let (function, in_place) = match op {
            Op::Unary(op) => (op.function(), false),
            Op::UnaryInPlace(op) => (op.function(), true),
            _ => return None,
        };
        Some(Self { function, in_place })
    }

    fn options(&self) -> Option<Options> {
        let named = Options::new(self.function.name());
        let options = match self.function {
            UnaryFunction::Gelu(form) => {
                Options::new(GELU).with("approximate", word(GELU_FORMS, form)?)
            }
            UnaryFunction::Affine { scale, shift } => {
                named.with("scale", scale).with("shift", shift)
            }
            UnaryFunction::Elu { alpha } => named.with("alpha", alpha),
            UnaryFunction::Powf { exponent } => named.with("exponent", exponent),
            _ => named,
        };
        Some(options.with_if(self.in_place, "in_place", true))
    }

    fn bounds(&self, problem: &Problem) -> Result<Bounds> {
        let (function, (_, x)) = (
            self.function,
            problem.read().next().expect("it reads one operand"),
        );
        let (dtype, x) = (x.spec.dtype(), x.values());
        let arithmetic = Arithmetic(dtype);
        let has_signed_tail = matches!(function, UnaryFunction::Gelu(_) | UnaryFunction::Silu);
        let allowed = |(&x, y): (&f64, f64)| match bound(function.kind()) {
            _ if has_signed_tail && x == f64::NEG_INFINITY => {
                Allowed::Bits(Scalar::Float(y).to_bytes(dtype))
            }
            Bound::Rounded => arithmetic.rounded(y),
            Bound::Ulps(ulps) => arithmetic.within(y, ulps * arithmetic.ulp(y)),
            Bound::Signed => arithmetic.signed(y),
            Bound::Power => {
                let [exponent, _] = function.options();
                let rounding = if dtype == DType::F64 {
                    0.0
                } else {
                    exponent - f64::from(exponent as f32)
                };
                let drift = magnitude(y * x.abs().ln() * rounding);
                arithmetic.within(y, POW_ULPS * arithmetic.ulp(y) + drift)
            }
            Bound::Affine => {
                let [scale, shift] = function.options();
                let terms = scale.abs() * magnitude(x) + shift.abs();
                if arithmetic.overflows(terms) {
                    return Allowed::Anything;
                }
                arithmetic.within(y, 2.0 * arithmetic.roundoff() * terms)
            }
        };
        Ok(vec![
            x.iter().zip(apply(function, &x)?).map(allowed).collect(),
        ])
    }

    fn suspects(&self, problem: &Problem) -> Result<Vec<Suspect>> {
        let mut suspects = Suspect::reduced_precision(problem.op.outputs()[0].dtype());
        if let UnaryFunction::Gelu(own) = self.function {
            let others = GELU_FORMS.iter().filter(|(_, form)| *form != own);
            suspects
                .extend(others.map(|&(word, _)| Suspect::option(OTHER_GELU, "approximate", word)));
        }
        Ok(suspects)
    }
}

/// The bound of a function that is an activation.
pub(super) fn ulps(function: UnaryFunction) -> f64 {
    match bound(function.kind()) {
        Bound::Ulps(ulps) => ulps,
        _ => 0.0,
    }
}

pub(super) fn apply(function: UnaryFunction, x: &[f64]) -> Result<Vec<f64>> {
    let spec = wide(&[x.len()])?;
    evaluate(Unary::new(function, spec, spec)?, &[x])
}
