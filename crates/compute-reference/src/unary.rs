use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use compute_core::Result;
use compute_core::op::{GeluForm, Unary, UnaryFunction};

use crate::memory::{collect, floats, store};
use crate::{HostCall, unknown};

pub(crate) fn run(op: &Unary, call: &mut HostCall<'_>) -> Result<()> {
    let mut values = collect(floats(call, op.x()))?;
    apply(op.function(), &mut values)?;
    store(call, op.y(), values);
    Ok(())
}

pub(crate) fn apply(function: UnaryFunction, values: &mut [f64]) -> Result<()> {
    for value in values {
        let x = *value;
        *value = match function {
            UnaryFunction::Gelu(_) | UnaryFunction::Silu if x == f64::NEG_INFINITY => -0.0,
            // `1 + erf` and `1 + tanh` would cancel in the negative tail; these forms do not.
            UnaryFunction::Gelu(GeluForm::Erf) => x * (0.5 * libm::erfc(-x * FRAC_1_SQRT_2)),
            UnaryFunction::Gelu(GeluForm::Tanh) => {
                let root_two_over_pi = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
                x * sigmoid(2.0 * root_two_over_pi * (x + 0.044715 * x * x * x))
            }
            UnaryFunction::Silu => x * sigmoid(x),
            UnaryFunction::Exp => libm::exp(x),
            UnaryFunction::Sqrt => x.sqrt(),
            UnaryFunction::Tanh => libm::tanh(x),
            UnaryFunction::Relu if x < 0.0 => 0.0,
            UnaryFunction::Relu => x,
            UnaryFunction::Affine { scale, shift } => libm::fma(scale, x, shift),
            other => return Err(unknown(other)),
        };
    }
    Ok(())
}

fn sigmoid(x: f64) -> f64 {
    let small = libm::exp(-x.abs());
    let numerator = if x < 0.0 { small } else { 1.0 };
    numerator / (1.0 + small)
}
