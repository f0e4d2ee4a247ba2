//! Rotary position embedding. A task takes some tokens, and reads each one's angles once.

use std::sync::atomic::{AtomicUsize, Ordering};

use compute_core::op::Rope;
use compute_core::{BadIndex, Result};

use super::indices::index_at;
use crate::dtypes::{is_float, is_index, share, suits};
use crate::float::{Float, with_float};
use crate::line::Values;
use crate::parallel;
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands};

/// Roughly the time for one head of a token, and for each of its elements.
const HEAD_NANOS: f32 = 30.0;
const NANOS: f32 = 0.25;

pub(super) fn supports(op: &Rope) -> bool {
    share(is_float, [op.x().unwrap_or(op.y()), op.y()])
        && suits(Some(op.cos()), op.y())
        && is_index(op.positions().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Rope, call: &mut Call<'a>) -> Result<()> {
    with_float!(op.y().dtype(), T => run_as::<T>(isa, op, call))
}

fn run_as<'a, T: Float>(isa: Isa, op: &'a Rope, call: &mut Call<'a>) -> Result<()> {
    let (cos, sin) = (call.view(op.cos())?, call.view(op.sin())?);
    let x = op.x().map(|x| call.view(x)).transpose()?;
    let (positions, y) = (call.view(op.positions())?, call.view_mut(op.y())?);
    let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|axis| op.y().shape()[axis]);
    let (rows, pairs) = (op.cos().shape()[0], op.cos().shape()[1]);
    let position = |index: usize| index_at(positions.row(index / tokens), index % tokens, rows);

    let first_bad = AtomicUsize::new(usize::MAX);
    let token_nanos = heads as f32 * (HEAD_NANOS + size as f32 * NANOS);
    parallel::each_range(batch * tokens, token_nanos, &|range| {
        for index in range {
            let angles = match position(index)? {
                Ok(row) => Some((cos.row(row).read::<T>(isa)?, sin.row(row).read::<T>(isa)?)),
                Err(_) => {
                    first_bad.fetch_min(index, Ordering::Relaxed);
                    None
                }
            };
            for head in 0..heads {
                let place = [index / tokens, head, index % tokens];
                // SAFETY: no other task has this token.
                let mut y = unsafe { y.row_at(place) };
                let (x, mut y) = match x {
                    Some(x) => (x.row_at(place).read(isa)?, y),
                    None => {
                        let y = y.part(0..2 * pairs);
                        (Values::Copied(y.as_line().copied(isa)?), y)
                    }
                };
                y.write(isa, |y: &mut [T]| {
                    let (turned, passed) = y.split_at_mut(2 * pairs);
                    passed.copy_from_slice(&x[2 * pairs..]);
                    match &angles {
                        Some((cos, sin)) => turn(isa, op.interleaved(), &x, cos, sin, turned),
                        None => turned.fill(T::zeroed()),
                    }
                })?;
            }
        }
        Ok(())
    })?;
    match first_bad.into_inner() {
        usize::MAX => Ok(()),
        index => position(index)?.map(drop).map_err(BadIndex::report),
    }
}

fn turn<T: Float>(isa: Isa, interleaved: bool, x: &[T], cos: &[T], sin: &[T], y: &mut [T]) {
    let angles = cos.iter().zip(sin);
    if interleaved {
        let pairs = y.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0);
        vectorize!(isa, V => for ((y, &[a, b]), (&cos, &sin)) in pairs.zip(angles) {
            *y = [a * cos - b * sin, b * cos + a * sin];
        });
    } else {
        let (first, second) = y.split_at_mut(cos.len());
        let pairs = first
            .iter_mut()
            .zip(second)
            .zip(x.iter().zip(&x[cos.len()..]));
        vectorize!(isa, V => for (((first, second), (&a, &b)), (&cos, &sin)) in pairs.zip(angles) {
            (*first, *second) = (a * cos - b * sin, b * cos + a * sin);
        });
    }
}
