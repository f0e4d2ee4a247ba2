//! Softmax, with scale and masks.

mod across;
mod kernel;
mod long;

use compute_core::Result;
use compute_core::op::Softmax;

use crate::brick::Sheets;
use crate::dtypes::{is_float, share, suits};
use crate::float::with_float;
use crate::line::Values;
use crate::parallel;
use crate::simd::Isa;
use crate::view::{Call, Operands, rows_are_copied};
use crate::walk::{self, MAX_SPAN_ROWS};
use kernel::{Probabilities, Scores};
use long::{LongRow, MAX_WHOLE};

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
    if !op.causal()
        && Sheets::suit([x.layout(), y.layout()], T::SHORT_ROW)
        && across::softmax::<T>(isa, (x, op.scale(), mask), y)?
    {
        return Ok(());
    }
    let [width, height] = [0, 1].map(|back| walk::axis_from_end(x.layout(), back).0);
    let visible = |row: usize| match op.causal() {
        true => (row % height + 1 + width).saturating_sub(height),
        false => width,
    };
    let span = walk::span_rows([x.layout(), y.layout()]);
    let mut operands = [op.x(), op.y()].into_iter().chain(op.mask());
    let is_long = width > MAX_WHOLE && operands.any(rows_are_copied);

    let row_nanos = ROW_NANOS + width as f32 * NANOS;
    parallel::each_range(walk::count(x.layout(), 1), row_nanos, &|range| {
        let mut mask_lines = mask.map(|mask| mask.rows(range.clone()));
        let mut masks: [Option<Values<'_, T>>; MAX_SPAN_ROWS] = Default::default();
        // SAFETY: no other task has these rows.
        let spans = x
            .spans(range.clone(), span)
            .zip(unsafe { y.spans(range.clone(), span) });
        for (first, (x, mut y)) in range.clone().step_by(span).zip(spans) {
            if is_long {
                let row = LongRow {
                    isa,
                    x: x.part(0..visible(first)),
                    scale: op.scale(),
                    mask: mask_lines.as_mut().and_then(Iterator::next),
                };
                row.softmax::<T>(y)?;
                continue;
            }
            let x = x.read(isa)?;
            let count = span.min(range.end - first);
            for (mask, line) in masks[..count]
                .iter_mut()
                .zip(mask_lines.iter_mut().flatten())
            {
                // The last span's copy goes first, and is reused.
                *mask = None;
                *mask = Some(line.read(isa)?);
            }
            let mut rows = [Scores {
                x: &[],
                scale: op.scale(),
                mask: None,
            }; MAX_SPAN_ROWS];
            for (index, row) in rows[..count].iter_mut().enumerate() {
                let visible = visible(first + index);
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
