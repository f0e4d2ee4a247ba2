//! What rounding really leaves in a quantised product. Each rounding that the op allows is carried
//! out on the data, so that errors which cancel are not counted as if they added up.

use compute_core::Result;
use compute_core::op::{ActivationRounding, BlockWeight, QuantizedMatmul};

use super::bound::{BLOCKS, NEAR_TIE, STEPS, largest_size, narrow_dtype, size, underflow};
use crate::contract::round;
use crate::family::Limit;
use crate::problem::Problem;
use crate::rounding::{self, Adder, LEAST_TERMS};

pub(super) fn limit<'a>(
    problem: &'a Problem,
    op: &'a QuantizedMatmul,
) -> Result<Option<Limit<'a>>> {
    if op.k() < LEAST_TERMS {
        return Ok(None);
    }
    let (n, row_bytes) = (op.n(), op.w().shape()[1]);
    let blocks = problem.input(op.w()).dense_bytes()?;
    Ok(Some(Box::new(move |index, _| {
        let a = problem.input(op.a()).row(index / n);
        let row = &blocks[index % n * row_bytes..][..row_bytes];
        let weights: Vec<_> = op.format().weights(row).collect();
        let bias = problem.find("bias").map(|bias| bias.value(index % n));
        let sum = |part: fn(BlockWeight) -> f32, added: &[f64]| {
            let terms = products(&a, &weights, |weight| part(weight).into()).collect();
            // Matrix units take codes as they are, and an f32 activation in parts.
            rounding::limit(terms, 1.0, added, Adder::Truncating, op.y().dtype())
        };
        let whole = sum(BlockWeight::value, bias.as_slice());
        let factored = sum(|it| it.scaled, bias.as_slice()) + sum(|it| -it.minimum, &[]);
        whole.max(factored) + of_operands(op, &a, &weights) + underflow(op.k())
    })))
}

fn products(
    factors: &[f64],
    weights: &[BlockWeight],
    part: impl Fn(BlockWeight) -> f64,
) -> impl Iterator<Item = f64> {
    let pairs = factors.iter().zip(weights);
    pairs.map(move |(factor, &weight)| factor * part(weight))
}

/// A kernel may round only some of the terms, whose errors then cancel less, or round more finely.
fn with_margin(errors: impl Iterator<Item = f64>) -> f64 {
    let (sum, squares) = errors.fold((0.0, 0.0), |(sum, squares), error| {
        (sum + error, squares + error * error)
    });
    2.0 * f64::abs(sum) + 4.0 * f64::sqrt(squares)
}

/// What rounding the weights and the activations does to their dot product.
fn of_operands(op: &QuantizedMatmul, a: &[f64], weights: &[BlockWeight]) -> f64 {
    let Some(dtype) = narrow_dtype(op) else {
        return 0.0;
    };
    let change = |value: f64| round(value, dtype) - value;
    let of_weights = with_margin(products(a, weights, |it| change(it.value().into())));
    let of_activations = |changes: &[f64]| {
        // The minimum may go with the sum of the activations as they were.
        let whole = with_margin(products(changes, weights, |it| it.value().into()));
        whole.max(with_margin(products(changes, weights, |it| {
            it.scaled.into()
        })))
    };
    let mut most = of_activations(&a.iter().copied().map(change).collect::<Vec<_>>());
    if op.rounding() == ActivationRounding::Bits8 {
        for len in BLOCKS {
            let (changes, doubts) = to_8_bits(a, len);
            let ties: f64 = products(&doubts, weights, size).sum();
            most = most.max(of_activations(&changes) + ties);
        }
    }
    of_weights + most
}

/// How each activation changes in blocks of `len`, and how much further if it goes the other way
/// at a tie.
fn to_8_bits(a: &[f64], len: usize) -> (Vec<f64>, Vec<f64>) {
    let blocks = a.chunks(len).flat_map(|block| {
        let step = (largest_size(block) / STEPS).max(f64::MIN_POSITIVE);
        block.iter().map(move |a| {
            let steps = (a / step).round() - a / step;
            let is_tie = steps.abs() > 0.5 - NEAR_TIE;
            (steps * step, if is_tie { step } else { 0.0 })
        })
    });
    blocks.unzip()
}
