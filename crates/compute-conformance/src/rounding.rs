//! How large the rounding errors of one sum can really become, given its terms.
//!
//! The worst case has every addition err by all that it can, in one direction, on a partial sum as
//! large as all the terms' sizes together. Here the data says how far from that a sum stays, in any
//! order that does not look at the values: a loop, interleaved lanes, blocks, pairs, or a mix.
//!
//! - The *reach* is how large a partial sum becomes. No addition errs by more than `u` times it.
//! - The *noise* is the deviation of a sum of such errors, if they are independent.
//! - The *drift* is what errors that are not independent add up to. A term is rounded to the *grid*
//!   of the partial sum that it joins, the multiples of its ULP. So equal terms err alike, and terms
//!   below half an ULP are lost whole. It is measured, by rounding the terms to each grid.

use compute_core::DType;

use crate::contract::{Arithmetic, SMALLEST_NORMAL, spacing};

/// With fewer terms than this, the worst case is as tight as the limit.
pub(crate) const LEAST_TERMS: usize = 64;
/// The deviations of noise that are allowed. The noise assumes that every partial sum is at the
/// reach, so on a sum that grows steadily these are 9 true deviations, before the drift adds more.
const NOISE_MARGIN: f64 = 4.0;
/// A loop over equal terms errs by the drift at most; blocks within blocks can double that.
const DRIFT_MARGIN: f64 = 3.0;
/// The interleaved partial sums that the reach is measured on: an NVIDIA warp's.
const LANES: usize = 32;
/// The bins in which terms that round to the same point of a grid meet.
const BINS: usize = 256;

/// What adds the terms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Adder {
    /// Ordinary arithmetic, which rounds to nearest.
    Rounding,
    /// Perhaps a GPU's matrix units, which cut off low bits as they align and add.
    Truncating,
}

/// The error that `scale * sum(terms) + sum(added)` stays within, before it is stored as `dtype`.
pub(crate) fn limit(terms: Vec<f64>, scale: f64, added: &[f64], adder: Adder, dtype: DType) -> f64 {
    if scale == 1.0 && added.is_empty() {
        return plain_limit(terms, adder, dtype);
    }
    // A kernel may scale each term and start from what is added, or do both at the end.
    let scaled = terms.iter().map(|term| scale * term);
    let first = plain_limit(added.iter().copied().chain(scaled).collect(), adder, dtype);
    let last = scale.abs() * plain_limit(terms, adder, dtype) + roundoff(dtype) * 4.0 * size(added);
    first.max(last)
}

fn roundoff(dtype: DType) -> f64 {
    Arithmetic(dtype).roundoff()
}

fn size(terms: &[f64]) -> f64 {
    terms.iter().map(|term| term.abs()).sum()
}

fn plain_limit(terms: Vec<f64>, adder: Adder, dtype: DType) -> f64 {
    let (u, count, size) = (roundoff(dtype), terms.len() as f64, size(&terms));
    let reach = reach(&terms, size);
    // An error that is even between -h and h has the deviation h / sqrt(3).
    let noise = u * reach * (count / 3.0).sqrt();
    let accumulated = match adder {
        // The contract's `u` is 900 times f64's own, so there the worst case costs little.
        _ if dtype == DType::F64 => NOISE_MARGIN * noise + count * f64::EPSILON * reach,
        Adder::Rounding => NOISE_MARGIN * noise + DRIFT_MARGIN * drift(terms, reach, noise),
        // Every error may lean one way. The crudest units lose half an ULP of each term on average,
        // and as much of every fourth sum. A split operand also loses the products of its low parts.
        Adder::Truncating => {
            let each = (u * reach).max(0.75 * spacing(reach, DType::F32));
            NOISE_MARGIN * noise + count * each + 3.0 * u * size
        }
    };
    // However many terms a sum loses, it keeps its first ones: an error grows as x / (1 + x).
    let growth = count * u * if adder == Adder::Truncating { 2.0 } else { 1.0 };
    let saturated = size * growth / (1.0 + growth);
    // Each product may be rounded, and the sum a few more times as it is scaled and stored.
    accumulated.min(saturated) + u * (size + 4.0 * reach) + count * SMALLEST_NORMAL
}

/// The largest partial sum that an order is likely to meet.
fn reach(terms: &[f64], size: f64) -> f64 {
    let (mut sum, mut least, mut most, mut squares) = (0.0, 0f64, 0f64, 0.0);
    let mut lanes = [0.0; LANES];
    for (index, term) in terms.iter().enumerate() {
        sum += term;
        (least, most) = (least.min(sum), most.max(sum));
        squares += (term / size) * (term / size);
        lanes[index % LANES] += term;
    }
    let any_stretch = most - least;
    let any_lanes = (self::size(&lanes) + sum.abs()) / 2.0;
    let by_chance = 2.0 * squares.sqrt() * size;
    // Signs may keep step with more lanes than were measured, but each of those holds little.
    let one_of_more_lanes = size / (2 * LANES) as f64;
    let estimates = [any_stretch, any_lanes, by_chance, one_of_more_lanes];
    estimates.into_iter().fold(0.0, f64::max).min(size)
}

/// The largest drift of the terms, of their sums in pairs, in fours and so on, on the grid at
/// `reach` and on finer ones. What is too small to matter beside `noise` is not measured.
fn drift(mut terms: Vec<f64>, reach: f64, noise: f64) -> f64 {
    let coarsest = spacing(reach, DType::F32);
    let matters = |count: usize, grid: f64| noise > 0.0 && count as f64 * grid / 2.0 > noise;
    let mut largest = 0f64;
    while terms.len() > 1 && matters(terms.len(), coarsest) {
        let mut grid = coarsest;
        while matters(terms.len(), grid) {
            largest = largest.max(drift_on(&terms, grid));
            grid /= 2.0;
        }
        terms = terms.chunks(2).map(|pair| pair.iter().sum()).collect();
    }
    largest
}

/// The errors of rounding `terms` to `grid`: their total, or their deviation if those of terms that
/// round to the same point add up and the others are independent, whichever is larger.
fn drift_on(terms: &[f64], grid: f64) -> f64 {
    // Adding this rounds to an integer, which then stands in the low bits.
    const SHIFT: f64 = 1.5 * (1u64 << 52) as f64;
    let (mut bins, per_step) = ([0.0; BINS], grid.recip());
    for term in terms {
        let steps = term * per_step;
        let shifted = steps + SHIFT;
        // Lost terms of opposite signs need not meet in one partial sum, so they stay apart.
        let point = shifted.to_bits() << 1 | u64::from(steps < 0.0);
        let hash = point.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - BINS.ilog2());
        bins[hash as usize] += (shifted - SHIFT) - steps;
    }
    let total: f64 = bins.iter().sum();
    let squares: f64 = bins.iter().map(|bin| bin * bin).sum();
    grid * total.abs().max(squares.sqrt())
}
