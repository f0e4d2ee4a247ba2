//! The largest or the mean of each window, a row of results at a time.

use compute_core::Result;
use compute_core::op::{Pool, Pooling, Sweep, planar};

use super::planes::{UnderTap, dense};
use crate::dtypes::{is_float, share};
use crate::float::{Float, with_float};
use crate::number::Total;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands, Output};
use crate::walk;

const NANOS_PER_TAP: f32 = 0.4;

pub(super) fn supports(op: &Pool) -> bool {
    share(is_float, [op.x(), op.y()])
        && matches!(
            op.pooling(),
            Pooling::Max | Pooling::Average | Pooling::AverageWithoutPadding
        )
}

pub(super) fn run<'a>(isa: Isa, op: &'a Pool, call: &mut Call<'a>) -> Result<()> {
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    with_float!(x.dtype(), T => pool(isa, op, &dense::<T>(isa, x)?, y))
}

fn pool<T: Float>(isa: Isa, op: &Pool, x: &[T], y: Output<'_>) -> Result<()> {
    let ([down, across], pooling) = (op.sweeps(), op.pooling());
    let nanos =
        down.taps as f32 * across.taps as f32 * (5.0 + across.outputs as f32 * NANOS_PER_TAP);
    parallel::each_range(walk::count(&planar(y.layout()), 1), nanos, &|rows| {
        let results = &mut *Scratch::<f64>::new(across.outputs)?;
        // SAFETY: no other task has these rows.
        for (row, y) in rows.clone().zip(unsafe { y.spans(rows, 1) }) {
            let (plane, row) = (row / down.outputs, row % down.outputs);
            results.fill(if pooling == Pooling::Max {
                f64::NEG_INFINITY
            } else {
                -0.0
            });
            vectorize!(isa, V => for tap in (0..across.taps).filter_map(|tap| UnderTap::new(&across, tap)) {
                for source in (0..down.taps).filter_map(|tap| down.source(row, tap)) {
                    let x = &x[(plane * down.len + source) * across.len..][..across.len];
                    match pooling {
                        Pooling::Max => tap.each(x, results, keep_larger),
                        _ => tap.each(x, results, |sum, x| *sum += x.into()),
                    }
                }
            });
            if pooling != Pooling::Max {
                let rows = counted(pooling, &down, row);
                for (column, sum) in results.iter_mut().enumerate() {
                    *sum /= rows * counted(pooling, &across, column);
                }
            }
            f64::store(isa, results, y)?;
        }
        Ok(())
    })
}

#[inline(always)]
fn keep_larger<T: Float>(best: &mut f64, x: T) {
    *best = if (x.into() > *best) | x.is_nan() {
        x.into()
    } else {
        *best
    };
}

/// The taps that a mean divides by.
fn counted(pooling: Pooling, sweep: &Sweep, output: usize) -> f64 {
    let padding = if pooling == Pooling::Average {
        -sweep.origin
    } else {
        0
    };
    let end = sweep
        .position(output, sweep.taps)
        .min(sweep.len as i64 + padding);
    (end - sweep.position(output, 0).max(-padding)) as f64
}
