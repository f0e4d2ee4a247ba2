//! The arithmetic of softmax, on slices.

use crate::float::Float;
use crate::fold::{larger, sum_in_runs, sum_of};
use crate::line::map_scalars;
use crate::math::{double, exp_of_nonpositive};
use crate::number::Number;
use crate::ops::unary::Apply;
use crate::simd::{Isa, Register, Vector, each_vector, prefetch_vector, vectorize, vectorize_loop};

/// One row of `scale * x + mask` as far as it is visible, or a piece of that.
#[derive(Clone, Copy)]
pub(super) struct Scores<'a, T> {
    pub x: &'a [T],
    pub scale: f64,
    pub mask: Option<&'a [T]>,
}

pub(super) trait Probabilities: Apply + Number<Total = f64> {
    /// Shorter rows are faster side by side.
    const SHORT_ROW: usize;

    /// Sets the visible part of each row of `y`.
    fn softmax(isa: Isa, rows: &[Scores<'_, Self>], width: usize, y: &mut [Self]);

    /// The largest score. It is not finite if they need f64. `spare` has their length.
    fn largest(isa: Isa, scores: &Scores<'_, Self>, spare: &mut [Self]) -> f64;

    /// Like [`Scores::terms_in_f64`], with a finite `max` from [`Probabilities::largest`].
    fn terms(isa: Isa, scores: &Scores<'_, Self>, max: f64, terms: &mut [Self]) -> f64;
}

impl Probabilities for f32 {
    const SHORT_ROW: usize = 24;

    fn softmax(isa: Isa, rows: &[Scores<'_, f32>], width: usize, y: &mut [f32]) {
        vectorize!(isa, V => softmax_rows::<<V as Register>::Wide>(rows, width, y));
    }

    fn largest(isa: Isa, scores: &Scores<'_, f32>, spare: &mut [f32]) -> f64 {
        vectorize!(isa, V => store_scores::<<V as Register>::Wide>(scores, spare)).into()
    }

    fn terms(isa: Isa, scores: &Scores<'_, f32>, max: f64, terms: &mut [f32]) -> f64 {
        let cached = [terms.as_ptr(); 2];
        vectorize!(isa, V => {
            store_scores::<<V as Register>::Wide>(scores, terms);
            exponentiate::<<V as Register>::Wide>(max as f32, terms, cached)
        })
    }
}

impl Probabilities for f64 {
    const SHORT_ROW: usize = 64;

    fn softmax(isa: Isa, rows: &[Scores<'_, f64>], width: usize, y: &mut [f64]) {
        for (row, y) in rows.iter().zip(y.chunks_mut(width)) {
            let y = &mut y[..row.x.len()];
            let max = Self::largest(isa, row, y);
            if max == f64::NEG_INFINITY {
                y.fill(0.0);
                continue;
            }
            let share = 1.0 / exponentiate_f64(isa, max, y);
            vectorize_loop!(isa, y.iter_mut().for_each(|y| *y *= share));
        }
    }

    fn largest(isa: Isa, scores: &Scores<'_, f64>, spare: &mut [f64]) -> f64 {
        let Scores { x, scale, mask } = *scores;
        vectorize!(isa, V => {
            match mask {
                Some(mask) => for ((score, &x), &mask) in spare.iter_mut().zip(x).zip(mask) {
                    *score = scale.mul_add(x, mask);
                },
                None => map_scalars(x, spare, |x| scale * x),
            }
            f64::largest_of(spare, |score| score)
        })
    }

    fn terms(isa: Isa, scores: &Scores<'_, f64>, max: f64, terms: &mut [f64]) -> f64 {
        Self::largest(isa, scores, terms);
        exponentiate_f64(isa, max, terms)
    }
}

/// Replaces each score by exp(score - max), and returns their sum.
fn exponentiate_f64(isa: Isa, max: f64, y: &mut [f64]) -> f64 {
    vectorize!(isa, V => {
        for y in &mut *y {
            *y = double::exp::<V>(*y - max);
        }
        sum_of(y, |term| term)
    })
}

/// Each of a row's three passes waits for a scalar from the one before. So three rows are under
/// way at once, each in another pass.
#[inline(always)]
fn softmax_rows<V: Vector>(rows: &[Scores<'_, f32>], width: usize, y: &mut [f32]) {
    let visible = |row: usize| row * width..row * width + rows[row].x.len();
    let lead = rows.len().min(2) * width;
    let (mut last_max, mut last_share) = (None, None);
    for step in 0..rows.len() + 2 {
        let (mut max, mut share) = (None, None);
        if let Some(scores) = rows.get(step) {
            let y = &mut y[visible(step)];
            max = Some(store_scores::<V>(scores, y)).filter(|max| max.is_finite());
            if max.is_none() {
                softmax_in_f64(scores, y);
            }
        }
        if let Some(max) = last_max {
            let y = &mut y[visible(step - 1)];
            let next = [rows[step - 1].x.as_ptr(), y.as_ptr()].map(|row| row.wrapping_add(lead));
            share = Some((1.0 / exponentiate::<V>(max, y, next)) as f32);
        }
        if let Some(share) = last_share {
            let y = &mut y[visible(step - 2)];
            each_vector::<V>(
                y.len(),
                #[inline(always)]
                |range| {
                    (V::load(&y[range.clone()]) * V::splat(share)).store(&mut y[range]);
                },
            );
        }
        (last_max, last_share) = (max, share);
    }
}

/// Returns the largest score. A NaN may be passed over here, but then spoils the sum.
#[inline(always)]
fn store_scores<V: Vector>(scores: &Scores<'_, f32>, y: &mut [f32]) -> f32 {
    const NO_MASK: [f32; 64] = [-0.0; 64];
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
fn exponentiate<V: Vector>(
    max: f32,
    y: &mut [f32],
    [mut next_x, mut next_y]: [*const f32; 2],
) -> f64 {
    /// Terms that a lane adds in f32, each of which may cost a rounding; the bound allows 32.
    const TERMS: usize = 16;
    let mut total = 0.0;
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

impl<T: Float> Scores<'_, T> {
    fn in_f64(&self) -> impl ExactSizeIterator<Item = f64> {
        let score = |(column, &x): (usize, &T)| match self.mask {
            Some(mask) => self.scale.mul_add(x.into(), mask[column].into()),
            None => self.scale * x.into(),
        };
        self.x.iter().enumerate().map(score)
    }

    pub fn largest_in_f64(&self) -> f64 {
        self.in_f64().fold(f64::NEG_INFINITY, larger)
    }

    /// Sets `terms` to exp(score - max), and returns their sum.
    pub fn terms_in_f64(&self, max: f64, terms: &mut [T]) -> f64 {
        sum_in_runs(terms.iter_mut().zip(self.in_f64()).map(|(term, score)| {
            let value = (score - max).exp();
            *term = T::from_f64(value);
            value
        }))
    }
}

/// For the rows whose scores overflow f32, or are all masked.
#[inline(never)]
fn softmax_in_f64<T: Float>(scores: &Scores<'_, T>, y: &mut [T]) {
    let max = scores.largest_in_f64();
    if max == f64::NEG_INFINITY {
        return y.fill(T::zeroed());
    }
    let total = scores.terms_in_f64(max, y);
    for y in y {
        *y = T::from_f64((*y).into() / total);
    }
}
