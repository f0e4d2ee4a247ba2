//! LayerNorm and RMSNorm.

use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{DType, Result};

use super::binary;
use crate::dtypes::{is_float, share, suits};
use crate::line::{Float, with_float};
use crate::parallel;
use crate::simd::{
    Isa, Pair, Vector, each_vector, finish_uncached_stores, prefetch_vector, vectorize,
};
use crate::view::{Call, Operands};
use crate::walk;

/// Roughly the time for one row, and for each of its elements.
const ROW_NANOS: f32 = 30.0;
const NANOS: f32 = 0.2;

pub(super) fn supports(op: &Norm) -> bool {
    let x = op.x();
    let [residual, sum] = [op.residual(), op.sum()].map(|operand| operand.unwrap_or(x));
    matches!(op.kind(), NormKind::Layer | NormKind::Rms)
        && share(is_float, [x, residual, sum, op.y()])
        && suits(op.weight(), x)
        && suits(op.bias(), x)
}

pub(super) fn run<'a>(isa: Isa, op: &'a Norm, call: &mut Call<'a>) -> Result<()> {
    with_float!(op.x().dtype(), T => run_as::<T>(isa, op, call))
}

fn run_as<'a, T: Normalize>(isa: Isa, op: &'a Norm, call: &mut Call<'a>) -> Result<()> {
    let parameter = |operand: &'a Operand| call.view(operand)?.line().read::<T>(isa);
    let weight = op.weight().map(parameter).transpose()?;
    let bias = op.bias().map(parameter).transpose()?;
    let row = Row {
        centred: op.kind() == NormKind::Layer,
        width: op.width(),
        share: 1.0 / op.width() as f64,
        eps: op.eps(),
        uncached: outgrows_cache(op.y()),
        weight: weight.as_deref(),
        bias: bias.as_deref(),
    };
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    let residual = match op.residual().zip(op.sum()) {
        Some((residual, sum)) => Some((call.view(residual)?, call.view_mut(sum)?)),
        None => None,
    };

    let rows = walk::count(x.layout(), 1);
    let full_size = [Some(op.x()), Some(op.y()), op.residual(), op.sum()];
    let span = walk::span_rows(
        full_size
            .into_iter()
            .flatten()
            .map(|operand| operand.layout()),
    );
    parallel::each_range(rows, ROW_NANOS + op.width() as f32 * NANOS, &|range| {
        let mut sums = residual.as_ref().map(|(residual, sum)| {
            // SAFETY: no other task has these rows.
            residual
                .spans(range.clone(), span)
                .zip(unsafe { sum.spans(range.clone(), span) })
        });
        // SAFETY: no other task has these rows.
        let results = unsafe { y.spans(range.clone(), span) };
        for (x, mut y) in x.spans(range, span).zip(results) {
            let x = x.read(isa)?;
            if let Some((residual, mut sum)) = sums.as_mut().and_then(Iterator::next) {
                let residual = residual.read(isa)?;
                sum.write(isa, |sum| binary::add(isa, &x, &residual, sum))?;
                let rounded = sum.as_line().read(isa)?;
                y.write(isa, |y| T::normalize(isa, &row, &rounded, y))?;
            } else {
                y.write(isa, |y| T::normalize(isa, &row, &x, y))?;
            }
        }
        Ok(())
    })
}

/// Whether `y` is better written past the caches, in rows long enough to pay for a fence each.
fn outgrows_cache(y: &Operand) -> bool {
    /// 32 MiB of f32, with as much again to read.
    const LARGER_THAN_CACHES: usize = 8 << 20;
    let (width, stride) = walk::axis_from_end(y.layout(), 0);
    let written_directly = y.dtype() == DType::F32 && stride == 1;
    written_directly && width >= 1024 && y.layout().len() >= LARGER_THAN_CACHES
}

/// What is done to every row.
struct Row<'a, T> {
    centred: bool,
    width: usize,
    /// One over the width.
    share: f64,
    eps: f64,
    uncached: bool,
    weight: Option<&'a [T]>,
    bias: Option<&'a [T]>,
}

trait Normalize: Float {
    /// `x` and `y` are one or more whole rows.
    fn normalize(isa: Isa, row: &Row<'_, Self>, x: &[Self], y: &mut [Self]);
}

impl Normalize for f32 {
    fn normalize(isa: Isa, row: &Row<'_, f32>, x: &[f32], y: &mut [f32]) {
        vectorize!(isa, V => normalize_rows::<V>(row, x, y));
    }
}

impl Normalize for f64 {
    fn normalize(_: Isa, row: &Row<'_, f64>, x: &[f64], y: &mut [f64]) {
        for (x, y) in x.chunks(row.width).zip(y.chunks_mut(row.width)) {
            normalize_in_f64(row, x, y);
        }
    }
}

/// A row's statistics end in a long chain of scalar steps, so the row before is scaled meanwhile.
#[inline(always)]
fn normalize_rows<V: Vector>(row: &Row<'_, f32>, x: &[f32], y: &mut [f32]) {
    let lead = if x.len() > row.width { 2 } else { 1 } * row.width;
    let mut rows = x.chunks(row.width).zip(y.chunks_mut(row.width));
    let mut measured = None;
    loop {
        let mut next = None;
        if let Some((x, y)) = rows.next() {
            next = Some((statistics::<Pair<Pair<V>>>(row, x), x, y));
        }
        match std::mem::replace(&mut measured, next) {
            Some((Some(found), x, y)) if row.uncached => {
                scale::<Pair<V>, true>(row, found, x, y, lead)
            }
            Some((Some(found), x, y)) => scale::<Pair<V>, false>(row, found, x, y, lead),
            Some((None, x, y)) => normalize_in_f64(row, x, y),
            None => {}
        }
        if measured.is_none() {
            break;
        }
    }
}

/// The normalised value is `(x - pivot) * factor + shift`.
#[derive(Clone, Copy)]
struct Statistics {
    pivot: f32,
    factor: f32,
    shift: f32,
}

/// `None` where the squares overflow or underflow f32, or the row is not finite.
///
/// Moments about a pivot do not cancel if it is within a standard deviation of the mean. The mean
/// of the first few values nearly always is, which saves a pass; if not, the pass finds a better one.
#[inline(always)]
fn statistics<V: Vector>(row: &Row<'_, f32>, x: &[f32]) -> Option<Statistics> {
    /// Far enough above the smallest normal number that squares which underflow do not count.
    const LEAST_VARIANCE: f64 = 1e-30;
    let mut pivot = 0.0;
    if row.centred {
        // Taken about x[0], so that a constant row has that constant as its pivot.
        let differences = V::load_or(x, x[0]) - V::splat(x[0]);
        pivot = x[0] + differences.sum() * (row.share as f32).max(1.0 / V::LANES as f32);
    }
    for _ in 0..3 {
        let (sum, squares) = moments::<V>(x, pivot);
        let (mean, mean_square) = (sum * row.share, squares * row.share);
        let offset = if row.centred { mean } else { 0.0 };
        let spread = mean_square - offset * offset + row.eps;
        if !mean_square.is_finite() || mean_square + row.eps < LEAST_VARIANCE {
            return None;
        }
        if offset * offset <= spread {
            let factor = 1.0 / spread.sqrt();
            return Some(Statistics {
                pivot,
                factor: factor as f32,
                shift: (-offset * factor) as f32,
            });
        }
        pivot = (f64::from(pivot) + offset) as f32;
    }
    None
}

/// The sums of `x - pivot` and of its square.
#[inline(always)]
fn moments<V: Vector>(x: &[f32], pivot: f32) -> (f64, f64) {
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
fn scale<V: Vector, const UNCACHED: bool>(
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

#[inline(never)]
fn normalize_in_f64<T: Float>(row: &Row<'_, T>, x: &[T], y: &mut [T]) {
    let wide = || x.iter().map(|&x| x.into());
    if !wide().all(f64::is_finite) {
        return y.fill(T::from_f64(f64::NAN));
    }
    // A power of two, which keeps the squares of the largest f64 finite.
    let shrink = if wide().any(|x| x.abs() > 1e140) {
        2f64.powi(-560)
    } else {
        1.0
    };
    let mean_about = |pivot: f64| wide().map(|x| x * shrink - pivot).sum::<f64>() / x.len() as f64;
    let (mut pivot, mut offset) = (0.0, 0.0);
    if row.centred {
        pivot = x[0].into() * shrink;
        pivot += mean_about(pivot);
        offset = mean_about(pivot);
    }
    let deviation = |x: f64| x * shrink - pivot - offset;
    let variance = wide().map(|x| deviation(x).powi(2)).sum::<f64>() / x.len() as f64;
    let factor = 1.0
        / (variance + row.eps * shrink * shrink)
            .max(f64::MIN_POSITIVE)
            .sqrt();
    for (column, (y, x)) in y.iter_mut().zip(wide()).enumerate() {
        let weight = row.weight.map_or(1.0, |weight| weight[column].into());
        let bias = row.bias.map_or(-0.0, |bias| bias[column].into());
        *y = T::from_f64(deviation(x) * factor * weight + bias);
    }
}
