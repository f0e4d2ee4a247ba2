//! Softmax, with scale and masks.

use compute_core::Result;
use compute_core::op::Softmax;

use crate::dtypes::{is_float, share, suits};
use crate::line::{Float, Values, with_float};
use crate::math::exp_of_nonpositive;
use crate::parallel;
use crate::simd::{Isa, Register, Vector, each_vector, prefetch_vector, vectorize};
use crate::view::{Call, Operands};
use crate::walk::{self, MAX_SPAN_ROWS};

/// Roughly the time for one row, and for each of its elements.
const ROW_NANOS: f32 = 40.0;
const NANOS: f32 = 0.4;

pub(super) fn supports(op: &Softmax) -> bool {
    share(is_float, [op.x(), op.y()]) && suits(op.mask(), op.x())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Softmax, call: &mut Call<'a>) -> Result<()> {
    with_float!(op.x().dtype(), T => run_as::<T>(isa, op, call))
}

fn run_as<'a, T: Probabilities>(isa: Isa, op: &'a Softmax, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let mask = op.mask().map(|mask| call.view(mask)).transpose()?;
    let [width, height] = [0, 1].map(|back| walk::axis_from_end(x.layout(), back).0);

    let span = walk::span_rows([x.layout(), y.layout()]);

    let row_nanos = ROW_NANOS + width as f32 * NANOS;
    parallel::each_range(walk::count(x.layout(), 1), row_nanos, &|range| {
        let mut mask_lines = mask.map(|mask| mask.rows(range.clone()));
        let mut masks: [Option<Values<'_, T>>; MAX_SPAN_ROWS] = Default::default();
        // SAFETY: no other task has these rows.
        let spans = x
            .spans(range.clone(), span)
            .zip(unsafe { y.spans(range.clone(), span) });
        for (first, (x, mut y)) in range.clone().step_by(span).zip(spans) {
            let x = x.read(isa)?;
            let count = span.min(range.end - first);
            for (mask, line) in masks[..count]
                .iter_mut()
                .zip(mask_lines.iter_mut().flatten())
            {
                *mask = Some(line.read(isa)?);
            }
            let mut rows = [Scores {
                x: &[],
                scale: op.scale(),
                mask: None,
            }; MAX_SPAN_ROWS];
            for (index, row) in rows[..count].iter_mut().enumerate() {
                let visible = match op.causal() {
                    true => ((first + index) % height + 1 + width).saturating_sub(height),
                    false => width,
                };
                (row.x, row.mask) = (&x[index * width..][..visible], masks[index].as_deref());
            }
            y.write(isa, |y| {
                T::softmax(isa, &rows[..count], width, y);
                for (row, y) in rows.iter().zip(y.chunks_mut(width)).filter(|_| op.causal()) {
                    let spoilt = y[..row.x.len()]
                        .first()
                        .copied()
                        .filter(|first| first.is_nan());
                    y[row.x.len()..].fill(spoilt.unwrap_or(T::zeroed()));
                }
            })?;
        }
        Ok(())
    })
}

/// The visible part of one row of `scale * x + mask`.
#[derive(Clone, Copy)]
struct Scores<'a, T> {
    x: &'a [T],
    scale: f64,
    mask: Option<&'a [T]>,
}

trait Probabilities: Float {
    /// Sets the visible part of each row of `y`.
    fn softmax(isa: Isa, rows: &[Scores<'_, Self>], width: usize, y: &mut [Self]);
}

impl Probabilities for f32 {
    fn softmax(isa: Isa, rows: &[Scores<'_, f32>], width: usize, y: &mut [f32]) {
        vectorize!(isa, V => softmax_rows::<<V as Register>::Wide>(rows, width, y));
    }
}

impl Probabilities for f64 {
    fn softmax(_: Isa, rows: &[Scores<'_, f64>], width: usize, y: &mut [f64]) {
        for (row, y) in rows.iter().zip(y.chunks_mut(width)) {
            softmax_in_f64(row, &mut y[..row.x.len()]);
        }
    }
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
