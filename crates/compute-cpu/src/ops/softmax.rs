use compute_core::Result;
use compute_core::op::Softmax;

use super::Call;
use crate::line::{Float, with_float};
use crate::math::exp_of_nonpositive;
use crate::parallel;
use crate::simd::{Isa, Pair, Vector, each_vector, prefetch_vector, vectorize};
use crate::view::Operands;
use crate::walk;

/// Roughly the time for one row, and for each of its elements.
const ROW_NANOS: f32 = 40.0;
const NANOS: f32 = 0.4;

pub(super) fn run<'a>(isa: Isa, op: &'a Softmax, call: &mut Call<'a>) -> Result<()> {
    with_float!(op.x().dtype(), T => run_as::<T>(isa, op, call))
}

fn run_as<'a, T: Probabilities>(isa: Isa, op: &'a Softmax, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let mask = op.mask().map(|mask| call.view(mask)).transpose()?;
    let [width, height] = [0, 1].map(|back| walk::axis_from_end(x.layout(), back).0);

    parallel::each_range(
        walk::count(x.layout(), 1),
        ROW_NANOS + width as f32 * NANOS,
        &|range| {
            let mut masks = mask.as_ref().map(|mask| mask.rows(range.start));
            // SAFETY: no other task has these rows.
            let rows = x.rows(range.start).zip(unsafe { y.rows(range.clone()) });
            for (index, (x, mut y)) in range.zip(rows) {
                let visible = match op.causal() {
                    true => (index % height + 1 + width).saturating_sub(height),
                    false => width,
                };
                let x = x.part(0..visible).read(isa)?;
                let mask = masks.as_mut().and_then(Iterator::next);
                let mask = mask
                    .map(|mask| mask.part(0..visible).read(isa))
                    .transpose()?;
                let scores = Scores {
                    x: &x,
                    scale: op.scale(),
                    mask: mask.as_deref(),
                };
                y.write(isa, |y| {
                    let (shown, hidden) = y.split_at_mut(visible);
                    T::softmax(isa, &scores, shown);
                    let spoilt = shown.first().copied().filter(|first| first.is_nan());
                    hidden.fill(spoilt.unwrap_or(T::zeroed()));
                })?;
            }
            Ok(())
        },
    )
}

/// One row of `scale * x + mask`.
struct Scores<'a, T> {
    x: &'a [T],
    scale: f64,
    mask: Option<&'a [T]>,
}

trait Probabilities: Float {
    fn softmax(isa: Isa, scores: &Scores<'_, Self>, y: &mut [Self]);
}

impl Probabilities for f32 {
    #[inline]
    fn softmax(isa: Isa, scores: &Scores<'_, f32>, y: &mut [f32]) {
        vectorize!(isa, V => {
            let max = store_scores::<Pair<V>>(scores, y);
            if !max.is_finite() {
                return softmax_in_f64(scores, y);
            }
            let total = exponentiate::<Pair<V>>(max, y, scores.x.as_ptr_range().end);
            let share = (1.0 / total) as f32;
            for y in y.iter_mut() {
                *y *= share;
            }
        });
    }
}

impl Probabilities for f64 {
    fn softmax(_: Isa, scores: &Scores<'_, f64>, y: &mut [f64]) {
        softmax_in_f64(scores, y);
    }
}

/// Returns the largest score. A NaN may be passed over here, but then spoils the sum.
#[inline(always)]
fn store_scores<V: Vector>(scores: &Scores<'_, f32>, y: &mut [f32]) -> f32 {
    const NO_MASK: [f32; 32] = [-0.0; 32];
    let (x, mask) = (
        &scores.x[..y.len()],
        scores.mask.map(|mask| &mask[..y.len()]),
    );
    let (scale, mut max) = (V::splat(scores.scale as f32), V::splat(f32::NEG_INFINITY));
    each_vector::<V>(
        y.len(),
        #[inline(always)]
        |range| {
            let x = V::load(&x[range.clone()]);
            // The padding keeps the lanes past the row's end out of the maximum.
            let score = match mask {
                Some(mask) => x.mul_add(scale, V::load_or(&mask[range.clone()], f32::NEG_INFINITY)),
                None => x.quick_mul_add(
                    scale,
                    V::load_or(&NO_MASK[..range.len()], f32::NEG_INFINITY),
                ),
            };
            max = max.at_least(score);
            score.store(&mut y[range]);
        },
    );
    max.max()
}

/// Replaces each score by exp(score - max), and returns their sum. This pass leaves the memory bus
/// idle, so it fetches what is likely to be the next row.
#[inline(always)]
fn exponentiate<V: Vector>(max: f32, y: &mut [f32], mut next_x: *const f32) -> f64 {
    /// Terms that a lane adds in f32, each of which may cost a rounding; the bound allows 32.
    const TERMS: usize = 16;
    let (mut total, mut next_y) = (0.0, y.as_ptr_range().end);
    for chunk in y.chunks_mut(TERMS * V::LANES) {
        let mut sum = V::splat(0.0);
        each_vector::<V>(
            chunk.len(),
            #[inline(always)]
            |range| {
                prefetch_vector::<V>(&mut next_x);
                prefetch_vector::<V>(&mut next_y);
                let values = &mut chunk[range];
                let term =
                    exp_of_nonpositive(V::load_or(values, f32::NEG_INFINITY) - V::splat(max));
                sum = sum + term;
                term.store(values);
            },
        );
        total += f64::from(sum.sum());
    }
    total
}

/// Also takes the rows whose scores overflow f32, or are all masked.
#[inline(never)]
fn softmax_in_f64<T: Float>(scores: &Scores<'_, T>, y: &mut [T]) {
    let wide = || {
        scores
            .x
            .iter()
            .enumerate()
            .map(|(column, &x)| match scores.mask {
                Some(mask) => scores.scale.mul_add(x.into(), mask[column].into()),
                None => scores.scale * x.into(),
            })
    };
    if wide().all(|score| score == f64::NEG_INFINITY) {
        return y.fill(T::zeroed());
    }
    let max = wide().fold(f64::NEG_INFINITY, f64::max);
    let mut total = 0.0;
    for (y, score) in y.iter_mut().zip(wide()) {
        let term = (score - max).exp();
        total += term;
        *y = T::from_f64(term);
    }
    for y in y {
        *y = T::from_f64((*y).into() / total);
    }
}
