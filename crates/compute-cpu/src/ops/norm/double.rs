//! A norm in f64: of f64 itself, and of the rows that f32 cannot measure.

use std::convert::{Infallible, identity};

use super::row::Row;
use crate::float::Float;
use crate::fold::{larger, sum_of};
use crate::line::map_scalars;
use crate::number::Number;
use crate::simd::vectorize_loop;

/// The normalised value is `(x * shrink - pivot - offset) * factor`.
pub(super) struct Statistics {
    shrink: f64,
    pivot: f64,
    offset: f64,
    factor: f64,
}

/// Shows a visitor the pieces of one row, in order.
pub(super) type Pieces<'a, T, E> = dyn Fn(&mut dyn FnMut(&[T])) -> Result<(), E> + 'a;

#[inline(never)]
pub(super) fn normalize<T: Float>(row: &Row<'_, T>, x: &[T], y: &mut [T]) {
    let Ok(found) = statistics::<T, Infallible>(row, x[0], &|visit| {
        visit(x);
        Ok(())
    });
    scale(row, &found, x, y);
}

/// `first` is the row's first value. A row that is not finite gets a factor of NaN.
pub(super) fn statistics<T: Float, E>(
    row: &Row<'_, T>,
    first: T,
    pieces: &Pieces<'_, T, E>,
) -> Result<Statistics, E> {
    let mut largest = 0.0;
    pieces(&mut |x| {
        let own = vectorize_loop!(row.isa, f64::largest_of(x, |x| x.into().abs()));
        largest = larger(largest, own);
    })?;
    let (is_finite, is_huge) = (largest < f64::INFINITY, largest > 1e140);
    // A power of two, which keeps the squares of the largest f64 finite.
    let shrink = if is_huge { 2f64.powi(-560) } else { 1.0 };
    let (mut pivot, mut offset) = (0.0, 0.0);
    if row.centred {
        pivot = first.into() * shrink;
        pivot += mean(row, pieces, [shrink, pivot], identity)?;
        offset = mean(row, pieces, [shrink, pivot], identity)?;
    }
    let variance = mean(row, pieces, [shrink, pivot], |it| {
        (it - offset) * (it - offset)
    })?;
    let spread = (variance + row.eps * shrink * shrink).max(f64::MIN_POSITIVE);
    Ok(Statistics {
        shrink,
        pivot,
        offset,
        factor: if is_finite {
            1.0 / spread.sqrt()
        } else {
            f64::NAN
        },
    })
}

/// The mean of `term` of each `x * shrink - pivot`.
fn mean<T: Float, E>(
    row: &Row<'_, T>,
    pieces: &Pieces<'_, T, E>,
    [shrink, pivot]: [f64; 2],
    term: impl Fn(f64) -> f64,
) -> Result<f64, E> {
    let mut total = 0.0;
    pieces(&mut |x| {
        total += vectorize_loop!(row.isa, sum_of(x, |x| term(x.into() * shrink - pivot)))
    })?;
    Ok(total / row.width as f64)
}

pub(super) fn scale<T: Float>(row: &Row<'_, T>, found: &Statistics, x: &[T], y: &mut [T]) {
    let Statistics {
        shrink,
        pivot,
        offset,
        factor,
    } = *found;
    let normal = |x: T| (x.into() * shrink - pivot - offset) * factor;
    vectorize_loop!(row.isa, {
        map_scalars(x, y, |x| T::from_f64(normal(x)));
        weigh(row.weight, row.bias, y);
    });
}

#[inline(always)]
pub(super) fn weigh<T: Float>(weight: Option<&[T]>, bias: Option<&[T]>, y: &mut [T]) {
    for (y, &weight) in y.iter_mut().zip(weight.unwrap_or_default()) {
        *y = *y * weight;
    }
    for (y, &bias) in y.iter_mut().zip(bias.unwrap_or_default()) {
        *y = *y + bias;
    }
}
