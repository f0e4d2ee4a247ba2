//! What rounding really leaves in a product.

use compute_core::op::{Activation, Matmul, Precision, UnaryFunction};
use compute_core::{DType, Result};

use super::bound::{TF32_ERROR, after_activation};
use crate::contract::Arithmetic;
use crate::family::Limit;
use crate::problem::Problem;
use crate::rounding::{self, Adder, LEAST_TERMS};
use crate::suspect::Format;

pub(super) fn limit<'a>(problem: &'a Problem, op: &'a Matmul) -> Result<Option<Limit<'a>>> {
    if op.k() < LEAST_TERMS || op.alpha() == 0.0 {
        return Ok(None);
    }
    let (a, b, last) = (
        problem.input(op.a()),
        problem.input(op.b()),
        op.batch().len() + 1,
    );
    let columns = b.view(b.layout().transpose(last - 1, last)?);
    let (m, n, dtype) = (op.m(), op.n(), op.y().dtype());
    Ok(Some(Box::new(move |index, y| {
        let (a, b) = (
            a.row(index / n),
            columns.row(index / (m * n) * n + index % n),
        );
        let kept = problem.find("y").map(|c| op.beta() * c.value(index));
        let bias = problem.find("bias").map(|bias| bias.value(index % n));
        let dot = Dot {
            alpha: op.alpha(),
            factors: [a, b],
            added: kept.into_iter().chain(bias).collect(),
            precision: op.precision(),
            activation: op.activation(),
        };
        dot.limit(y, dtype)
    })))
}

/// One element of a product.
pub(in crate::op) struct Dot {
    pub(in crate::op) alpha: f64,
    pub(in crate::op) factors: [Vec<f64>; 2],
    pub(in crate::op) added: Vec<f64>,
    pub(in crate::op) precision: Precision,
    pub(in crate::op) activation: Option<Activation>,
}

impl Dot {
    /// `y` is its exact value.
    pub(in crate::op) fn limit(&self, y: f64, dtype: DType) -> f64 {
        let ([a, b], added) = (&self.factors, &self.added);
        let terms: Vec<f64> = a.iter().zip(b).map(|(a, b)| a * b).collect();
        if added.iter().chain(&terms).any(|term| !term.is_finite()) {
            // ReLU has made a finite result of it.
            return f64::INFINITY;
        }
        let z = self.alpha * terms.iter().sum::<f64>() + added.iter().sum::<f64>();

        // Matrix units take 16-bit values as they are, whatever dtype they are stored in.
        let fits_units = |&value: &f64| Format::Tf32 { truncates: true }.round(value) == value;
        let adder = if self.precision != Precision::Full || a.iter().chain(b).all(fits_units) {
            Adder::Truncating
        } else {
            Adder::Rounding
        };
        let mut error = rounding::limit(terms, self.alpha, added, adder, dtype);
        if self.precision == Precision::Tf32 {
            error += self.alpha.abs() * tf32_limit(a, b);
        }
        match self.activation.map(UnaryFunction::from) {
            Some(function) => after_activation(Arithmetic(dtype), function, z, y, error),
            None => error,
        }
    }
}

/// What it can do to a dot product that its operands are rounded to TF32, or cut off.
fn tf32_limit(a: &[f64], b: &[f64]) -> f64 {
    let change = |rounded: &[f64], other: &[f64]| {
        let [nearest, cut] = [false, true].map(|truncates| {
            let errors = rounded
                .iter()
                .map(|&value| Format::Tf32 { truncates }.round(value) - value);
            errors
                .zip(other)
                .map(|(error, other)| error * other)
                .sum::<f64>()
                .abs()
        });
        nearest.max(cut)
    };
    let squares: f64 = a.iter().zip(b).map(|(a, b)| (a * b).powi(2)).sum();
    // A kernel may round only some of the terms, whose errors then cancel less: six deviations.
    2.0 * (change(a, b) + change(b, a) + TF32_ERROR * squares.sqrt())
}
