//! LayerNorm and RMSNorm.

mod across;
mod double;
mod long;
mod row;
mod single;

use compute_core::op::{Norm, NormKind, Operand};
use compute_core::{DType, Result};

use super::binary;
use super::elementwise::each_block;
use crate::brick::Sheets;
use crate::dtypes::{is_float, share, suits};
use crate::float::{Float, with_float};
use crate::line::{Line, LineMut, PIECE};
use crate::parallel;
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands, rows_are_copied};
use crate::walk::{self, pieces};
use long::{LongRow, MAX_WHOLE};
use row::Row;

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
    let mut operands = call.op().inputs().iter().chain(call.op().outputs());
    let is_long = op.width() > MAX_WHOLE && operands.any(rows_are_copied);
    let view = |operand: Option<&'a Operand>| operand.map(|it| call.view(it)).transpose();
    let parameters = [view(op.weight())?, view(op.bias())?];
    let [weight, bias] = parameters.map(|parameter| {
        let whole = parameter.filter(|_| !is_long);
        whole.map(|it| it.line().read::<T>(isa)).transpose()
    });
    let (weight, bias) = (weight?, bias?);
    let row = Row {
        isa,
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

    if Sheets::suit([x.layout(), y.layout()], T::SHORT_ROW) {
        let mut x = x;
        if let Some((residual, sum)) = residual {
            each_block(isa, [x, residual], sum, NANOS, &|[x, residual], mut sum| {
                add::<T>(isa, x, residual, &mut sum).map(drop)
            })?;
            // SAFETY: it has been written.
            x = unsafe { sum.as_input() };
        }
        if across::normalize(&row, x, parameters, y)? {
            return Ok(());
        }
    }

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
            let mut added = sums.as_mut().and_then(Iterator::next);
            let x = match &mut added {
                Some((residual, sum)) => add::<T>(isa, x, *residual, sum)?,
                None => x,
            };
            if is_long {
                let [weight, bias] = parameters.map(|it| it.map(|it| it.line()));
                T::normalize_long(
                    &row,
                    &LongRow {
                        isa,
                        x,
                        weight,
                        bias,
                    },
                    y,
                )?;
            } else {
                let x = x.read(isa)?;
                y.write(isa, |y| T::normalize(isa, &row, &x, y))?;
            }
        }
        Ok(())
    })
}

/// Stores `x + residual` in `sum`, and gives it back as it was rounded.
fn add<'a, T: Float>(
    isa: Isa,
    x: Line<'_>,
    residual: Line<'_>,
    sum: &'a mut LineMut<'_>,
) -> Result<Line<'a>> {
    for piece in pieces(x.len(), PIECE) {
        let x = x.part(piece.clone()).read::<T>(isa)?;
        let residual = residual.part(piece.clone()).read(isa)?;
        sum.part(piece)
            .write(isa, |sum| binary::add(isa, &x, &residual, sum))?;
    }
    Ok(sum.as_line())
}

/// Whether `y` is better written past the caches, in rows long enough to pay for a fence each.
fn outgrows_cache(y: &Operand) -> bool {
    /// 32 MiB of f32, with as much again to read.
    const LARGER_THAN_CACHES: usize = 8 << 20;
    let (width, stride) = walk::axis_from_end(y.layout(), 0);
    let written_directly = y.dtype() == DType::F32 && stride == 1;
    written_directly && width >= 1024 && y.layout().len() >= LARGER_THAN_CACHES
}

trait Normalize: Float {
    /// Shorter rows are faster side by side.
    const SHORT_ROW: usize;

    /// `x` and `y` are one or more whole rows.
    fn normalize(isa: Isa, row: &Row<'_, Self>, x: &[Self], y: &mut [Self]);

    fn normalize_long(row: &Row<'_, Self>, x: &LongRow<'_>, y: LineMut<'_>) -> Result<()>;
}

impl Normalize for f32 {
    const SHORT_ROW: usize = 24;

    fn normalize(isa: Isa, row: &Row<'_, f32>, x: &[f32], y: &mut [f32]) {
        vectorize!(isa, V => single::normalize_rows::<V>(row, x, y));
    }

    fn normalize_long(row: &Row<'_, f32>, x: &LongRow<'_>, y: LineMut<'_>) -> Result<()> {
        x.normalize_in_f32(row, y)
    }
}

impl Normalize for f64 {
    const SHORT_ROW: usize = 128;

    fn normalize(_: Isa, row: &Row<'_, f64>, x: &[f64], y: &mut [f64]) {
        for (x, y) in x.chunks(row.width).zip(y.chunks_mut(row.width)) {
            double::normalize(row, x, y);
        }
    }

    fn normalize_long(row: &Row<'_, f64>, x: &LongRow<'_>, y: LineMut<'_>) -> Result<()> {
        x.normalize_in_f64(row, y)
    }
}
