//! The online softmax. A row's *state* is the sum of its weighted values so far, then the largest
//! score so far, then the sum of the weights. Each weight is exp(score - largest).

use super::kernel;
use crate::math::{exp_of_nonpositive, tanh};
use crate::simd::{Isa, Register, Vector, each_vector, vectorize};

/// The length of a row's state.
pub(super) fn stride(value_size: usize) -> usize {
    kernel::stride(value_size)
}

/// The sums, the largest score and the total weight. The last two lie in the row's spare end.
#[inline(always)]
fn split(state: &mut [f32]) -> (&mut [f32], &mut f32, &mut f32) {
    let [sums @ .., largest, total] = state else {
        unreachable!("a row has a spare end")
    };
    (sums, largest, total)
}

pub(super) fn start(state: &mut [f32]) {
    state.fill(0.0);
    *split(state).1 = f32::NEG_INFINITY;
}

/// What turns a dot product into a score.
pub(super) struct Shaping<'a> {
    pub scale: f32,
    pub softcap: Option<f32>,
    pub mask: Option<&'a [f32]>,
}

/// Replaces `dots` by their weights, and brings the end of `state` up to date. Returns the factor
/// by which its sums have yet to be multiplied.
pub(super) fn weigh(isa: Isa, shaping: &Shaping<'_>, dots: &mut [f32], state: &mut [f32]) -> f32 {
    let (_, largest, total) = split(state);
    vectorize!(isa, V => {
        let before = *largest;
        *largest = before.max(shape::<<V as Register>::Wide>(shaping, dots));
        let factor = weight::<V>(before, *largest);
        *total = *total * factor + exponentiate::<<V as Register>::Wide>(base(*largest), dots);
        factor
    })
}

/// Makes scores of `dots`, and returns the largest. A NaN may be passed over, but spoils the total.
#[inline(always)]
fn shape<V: Vector>(shaping: &Shaping<'_>, dots: &mut [f32]) -> f32 {
    const NO_MASK: [f32; 64] = [0.0; 64];
    let (scale, mut largest) = (V::splat(shaping.scale), V::splat(f32::NEG_INFINITY));
    each_vector::<V>(
        dots.len(),
        #[inline(always)]
        |range| {
            let mut score = V::load(&dots[range.clone()]) * scale;
            if let Some(cap) = shaping.softcap {
                score = tanh(score / V::splat(cap)) * V::splat(cap);
            }
            let mask = match shaping.mask {
                Some(mask) => &mask[range.clone()],
                None => &NO_MASK[..range.len()],
            };
            // The padding keeps the lanes past the end out of the maximum.
            score = score + V::load_or(mask, f32::NEG_INFINITY);
            largest = largest.at_least(score);
            score.store(&mut dots[range]);
        },
    );
    largest.max()
}

/// Replaces each score by exp(score - base), and returns their sum.
#[inline(always)]
fn exponentiate<V: Vector>(base: f32, scores: &mut [f32]) -> f32 {
    let mut sum = V::splat(0.0);
    each_vector::<V>(
        scores.len(),
        #[inline(always)]
        |range| {
            let scores = &mut scores[range];
            let weight = exp_of_nonpositive(V::load_or(scores, f32::NEG_INFINITY) - V::splat(base));
            sum = sum + weight;
            weight.store(scores);
        },
    );
    sum.sum()
}

/// What is taken off the scores. While all are negative infinity, taking that off would give NaN.
#[inline(always)]
fn base(largest: f32) -> f32 {
    if largest == f32::NEG_INFINITY {
        0.0
    } else {
        largest
    }
}

/// The weight of one score.
#[inline(always)]
fn weight<V: Vector>(score: f32, largest: f32) -> f32 {
    let mut weight = [0.0];
    if score == largest {
        return 1.0;
    }
    exp_of_nonpositive(V::splat(score - largest)).store(&mut weight);
    weight[0]
}

/// Adds to the first `rows` states those that other keys gave.
pub(super) fn merge(isa: Isa, states: &mut [f32], others: &[f32], stride: usize, rows: usize) {
    let pairs = states.chunks_mut(stride).zip(others.chunks(stride));
    vectorize!(isa, V => for (state, other) in pairs.take(rows) {
        let (sums, largest, total) = split(state);
        let (other_largest, other_total) = (other[stride - 2], other[stride - 1]);
        let before = std::mem::replace(largest, largest.max(other_largest));
        let (factor, other_factor) = (weight::<V>(before, *largest), weight::<V>(other_largest, *largest));
        *total = *total * factor + other_total * other_factor;
        for (sum, other) in sums.iter_mut().zip(other) {
            *sum = *sum * factor + other * other_factor;
        }
    });
}

/// The weighted mean that a state stands for, or zeros if it has seen nothing.
#[inline(always)]
pub(super) fn mean(state: &[f32], y: &mut [f32]) {
    let total = state[state.len() - 1];
    for (y, sum) in y.iter_mut().zip(state) {
        *y = if total == 0.0 { 0.0 } else { sum / total };
    }
}
