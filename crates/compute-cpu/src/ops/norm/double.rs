//! A norm in f64: of f64 itself, and of the rows that f32 cannot measure.

use std::convert::Infallible;

use super::row::Row;
use crate::line::Float;
use crate::sum::sum_in_runs;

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
    let (mut is_finite, mut is_huge) = (true, false);
    pieces(&mut |x| {
        is_finite &= x.iter().all(|&x| x.into().is_finite());
        is_huge |= x.iter().any(|&x| x.into().abs() > 1e140);
    })?;
    // A power of two, which keeps the squares of the largest f64 finite.
    let shrink = if is_huge { 2f64.powi(-560) } else { 1.0 };
    let (mut pivot, mut offset) = (0.0, 0.0);
    if row.centred {
        pivot = first.into() * shrink;
        pivot += mean(row, pieces, |x| x * shrink - pivot)?;
        offset = mean(row, pieces, |x| x * shrink - pivot)?;
    }
    let variance = mean(row, pieces, |x| (x * shrink - pivot - offset).powi(2))?;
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

fn mean<T: Float, E>(
    row: &Row<'_, T>,
    pieces: &Pieces<'_, T, E>,
    term: impl Fn(f64) -> f64,
) -> Result<f64, E> {
    let mut total = 0.0;
    pieces(&mut |x| total += sum_in_runs(x.iter().map(|&x| term(x.into()))))?;
    Ok(total / row.width as f64)
}

pub(super) fn scale<T: Float>(row: &Row<'_, T>, found: &Statistics, x: &[T], y: &mut [T]) {
    for (column, (y, &x)) in y.iter_mut().zip(x).enumerate() {
        let weight = row.weight.map_or(1.0, |weight| weight[column].into());
        let bias = row.bias.map_or(-0.0, |bias| bias[column].into());
        let deviation = x.into() * found.shrink - found.pivot - found.offset;
        *y = T::from_f64(deviation * found.factor * weight + bias);
    }
}
