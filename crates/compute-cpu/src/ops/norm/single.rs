//! A norm in vectors of f32.

use std::convert::Infallible;

use super::double;
use super::row::Row;
use crate::simd::{Pair, Vector, each_vector, finish_uncached_stores, prefetch_vector};

/// A row's statistics end in a long chain of scalar steps, so the row before is scaled meanwhile.
#[inline(always)]
pub(super) fn normalize_rows<V: Vector>(row: &Row<'_, f32>, x: &[f32], y: &mut [f32]) {
    let lead = if x.len() > row.width { 2 } else { 1 } * row.width;
    let mut rows = x.chunks(row.width).zip(y.chunks_mut(row.width));
    let mut measured = None;
    loop {
        let mut next = None;
        if let Some((x, y)) = rows.next() {
            next = Some((measure::<Pair<Pair<V>>>(row, x), x, y));
        }
        match std::mem::replace(&mut measured, next) {
            Some((Some(found), x, y)) if row.uncached => {
                scale::<Pair<V>, true>(row, found, x, y, lead)
            }
            Some((Some(found), x, y)) => scale::<Pair<V>, false>(row, found, x, y, lead),
            Some((None, x, y)) => double::normalize(row, x, y),
            None => {}
        }
        if measured.is_none() {
            break;
        }
    }
}

/// The normalised value is `(x - pivot) * factor + shift`.
#[derive(Clone, Copy)]
pub(super) struct Statistics {
    pivot: f32,
    factor: f32,
    shift: f32,
}

#[inline(always)]
fn measure<V: Vector>(row: &Row<'_, f32>, x: &[f32]) -> Option<Statistics> {
    let Ok(found) = statistics::<Infallible>(
        row,
        first_pivot::<V>(row, x),
        #[inline(always)]
        |pivot| Ok(moments::<V>(x, pivot)),
    );
    found
}

/// The mean of the first few values of a centred row.
#[inline(always)]
pub(super) fn first_pivot<V: Vector>(row: &Row<'_, f32>, x: &[f32]) -> f32 {
    if !row.centred {
        return 0.0;
    }
    // Taken about x[0], so that a constant row has that constant as its pivot.
    let differences = V::load_or(x, x[0]) - V::splat(x[0]);
    x[0] + differences.sum() * (row.share as f32).max(1.0 / V::LANES as f32)
}

/// `None` where the squares overflow or underflow f32, or the row is not finite.
///
/// A *pivot* is a guess at the mean. Moments about it do not cancel if it is within a standard
/// deviation. The first nearly always is, which saves a pass; if not, the pass finds a better one.
#[inline(always)]
pub(super) fn statistics<E>(
    row: &Row<'_, f32>,
    mut pivot: f32,
    moments_about: impl Fn(f32) -> Result<(f64, f64), E>,
) -> Result<Option<Statistics>, E> {
    /// Far enough above the smallest normal number that squares which underflow do not count.
    const LEAST_VARIANCE: f64 = 1e-30;
    for _ in 0..3 {
        let (sum, squares) = moments_about(pivot)?;
        let (mean, mean_square) = (sum * row.share, squares * row.share);
        let offset = if row.centred { mean } else { 0.0 };
        let spread = mean_square - offset * offset + row.eps;
        if !mean_square.is_finite() || mean_square + row.eps < LEAST_VARIANCE {
            return Ok(None);
        }
        if offset * offset <= spread {
            let factor = 1.0 / spread.sqrt();
            return Ok(Some(Statistics {
                pivot,
                factor: factor as f32,
                shift: (-offset * factor) as f32,
            }));
        }
        pivot = (f64::from(pivot) + offset) as f32;
    }
    Ok(None)
}

/// The sums of `x - pivot` and of its square.
#[inline(always)]
pub(super) fn moments<V: Vector>(x: &[f32], pivot: f32) -> (f64, f64) {
    /// Terms that a lane adds in f32, each of which may cost a rounding; the bound allows 67.
    const TERMS: usize = 24;
    let (mut total, mut total_squares) = (0.0, 0.0);
    for chunk in x.chunks(TERMS * V::LANES) {
        let (mut sum, mut squares) = (V::splat(0.0), V::splat(0.0));
        each_vector::<V>(
            chunk.len(),
            #[inline(always)]
            |range| {
                let difference = V::load_or(&chunk[range], pivot) - V::splat(pivot);
                sum = sum + difference;
                squares = difference.quick_mul_add(difference, squares);
            },
        );
        total += f64::from(sum.sum());
        total_squares += f64::from(squares.sum());
    }
    (total, total_squares)
}

/// The row that is measured next most likely starts `lead` elements after `x`, and is fetched.
#[inline(always)]
pub(super) fn scale<V: Vector, const UNCACHED: bool>(
    row: &Row<'_, f32>,
    statistics: Statistics,
    x: &[f32],
    y: &mut [f32],
    lead: usize,
) {
    let Statistics {
        pivot,
        factor,
        shift,
    } = statistics;
    let (pivot, factor, shift) = (V::splat(pivot), V::splat(factor), V::splat(shift));
    let y = &mut y[..x.len()];
    let mut next_x = x.as_ptr().wrapping_add(lead);
    let [weight, bias] =
        [row.weight, row.bias].map(|values| values.map(|values| &values[..x.len()]));
    each_vector::<V>(
        x.len(),
        #[inline(always)]
        |range| {
            prefetch_vector::<V>(&mut next_x);
            let normal = (V::load(&x[range.clone()]) - pivot).quick_mul_add(factor, shift);
            let value = match (weight, bias) {
                (Some(weight), Some(bias)) => normal.mul_add(
                    V::load(&weight[range.clone()]),
                    V::load(&bias[range.clone()]),
                ),
                (Some(weight), None) => normal * V::load(&weight[range.clone()]),
                (None, Some(bias)) => normal + V::load(&bias[range.clone()]),
                (None, None) => normal,
            };
            if UNCACHED {
                // SAFETY: the fence follows the loop.
                unsafe { value.store_uncached(&mut y[range]) };
            } else {
                value.store(&mut y[range]);
            }
        },
    );
    if UNCACHED {
        finish_uncached_stores();
    }
}
