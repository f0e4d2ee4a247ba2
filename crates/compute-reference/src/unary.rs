use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use compute_core::Result;
use compute_core::op::{Unary, UnaryFunction, UnaryKind as Kind};

use crate::memory::{HostCall, collect, floats, store};

pub(crate) fn run(op: &Unary, call: &mut HostCall<'_>) -> Result<()> {
    let mut values = collect(floats(call, op.x()))?;
    apply(op.function(), &mut values);
    store(call, op.y(), values);
    Ok(())
}

pub(crate) fn apply(function: UnaryFunction, values: &mut [f64]) {
    let [first, second] = function.options();
    for value in values {
        let x = *value;
        *value = match function.kind() {
            Kind::GeluErf | Kind::GeluTanh | Kind::Silu if x == f64::NEG_INFINITY => -0.0,
            // `1 + erf` and `1 + tanh` would cancel in the negative tail; these forms do not.
            Kind::GeluErf => x * (0.5 * libm::erfc(-x * FRAC_1_SQRT_2)),
            Kind::GeluTanh => {
                let root_two_over_pi = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
                x * sigmoid(2.0 * root_two_over_pi * (x + 0.044715 * x * x * x))
            }
            Kind::Silu => x * sigmoid(x),
            Kind::Exp => libm::exp(x),
            Kind::Log => libm::log(x),
            Kind::Sqrt => x.sqrt(),
            Kind::Tanh => libm::tanh(x),
            Kind::Relu if x < 0.0 => 0.0,
            Kind::Relu => x,
            Kind::Affine => libm::fma(first, x, second),
            Kind::Sin => libm::sin(x),
            Kind::Cos => libm::cos(x),
            Kind::Abs => x.abs(),
            Kind::Neg => -x,
            Kind::Reciprocal => 1.0 / x,
            Kind::Erf => libm::erf(x),
            Kind::Floor => x.floor(),
            Kind::Ceil => x.ceil(),
            Kind::Round => x.round_ties_even(),
            Kind::RoundAway => x.round(),
            Kind::Sign if x == 0.0 => x,
            Kind::Sign => x.signum(),
            Kind::Sigmoid => sigmoid(x),
            Kind::Elu if x > 0.0 => x,
            Kind::Elu => first * libm::expm1(x),
            Kind::Powf => libm::pow(x, first),
        };
    }
}

fn sigmoid(x: f64) -> f64 {
    let small = libm::exp(-x.abs());
    let numerator = if x < 0.0 { small } else { 1.0 };
    numerator / (1.0 + small)
}
