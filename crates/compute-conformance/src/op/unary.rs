use compute_core::op::{Unary, UnaryFunction};
use compute_core::{Result, Scalar};

use crate::Case;
use crate::contract::{Allowed, Arithmetic, magnitude};
use crate::generate::{Source, Values};
use crate::options::Options;
use crate::oracle::{evaluate, wide};

const VALUES: &[Values] = &[
    Values::Bell(1.0),
    Values::Between(-6.0, 6.0),
    // GELU's negative tail leaves f32 at about -13; tanh built from exp overflows past 10.
    Values::Between(-15.0, 15.0),
    // exp and SiLU leave f32 at about -104 and 89.
    Values::Between(-110.0, 95.0),
    Values::Exponents(-30.0, 8.0),
    Values::Bits,
    Values::SPECIAL,
];

pub(super) fn generate(source: &mut Source<'_>, mut function: UnaryFunction) -> Result<Options> {
    if let UnaryFunction::Affine { scale, shift } = &mut function {
        *scale = source.pick(&[1.0, 0.0, -1.0, 0.1, 3.7, 1e-6, 1e4]);
        *shift = source.pick(&[0.0, 1.0, -0.3, 1e4]);
    }
    let (dtype, shape, in_place) = (source.dtype, source.any_shape(), source.one_in(4));
    if !in_place {
        source.input("x", dtype, &shape, VALUES)?;
    }
    source.output("y", dtype, &shape, in_place.then_some(VALUES))?;
    Ok(Options::of_unary(function, in_place).expect("every family's function has options"))
}

pub(super) fn allowed(case: &Case, function: UnaryFunction) -> Result<Vec<Allowed>> {
    let dtype = case.op().outputs()[0].dtype();
    let arithmetic = Arithmetic(dtype);
    let x = case.data()[0].values();
    let allowed = |(&x, y): (&f64, f64)| match function {
        UnaryFunction::Gelu(_) | UnaryFunction::Silu if x == f64::NEG_INFINITY => {
            Allowed::Bits(Scalar::Float(y).to_bytes(dtype))
        }
        UnaryFunction::Sqrt | UnaryFunction::Relu => arithmetic.rounded(y),
        UnaryFunction::Affine { scale, shift } => {
            // Wide enough for a product that is rounded before the sum.
            let terms = scale.abs() * magnitude(x) + shift.abs();
            if arithmetic.overflows(terms) {
                return Allowed::Anything;
            }
            arithmetic.within(y, 2.0 * arithmetic.roundoff() * terms)
        }
        _ => arithmetic.within(y, ulps(function) * arithmetic.ulp(y)),
    };
    Ok(x.iter().zip(apply(function, &x)?).map(allowed).collect())
}

/// The bound of a function that may also be an activation.
pub(super) fn ulps(function: UnaryFunction) -> f64 {
    match function {
        UnaryFunction::Gelu(_) | UnaryFunction::Silu => 8.0,
        UnaryFunction::Exp | UnaryFunction::Tanh => 4.0,
        _ => 0.0,
    }
}

pub(super) fn apply(function: UnaryFunction, x: &[f64]) -> Result<Vec<f64>> {
    let spec = wide(&[x.len()])?;
    evaluate(Unary::new(function, spec, spec)?, &[x])
}
