//! Philox random numbers, which depend only on each element's index.

use std::f64::consts::TAU;

use compute_core::op::{Distribution, Random, philox};
use compute_core::{Layout, Result};

use crate::dtypes::is_float;
use crate::float::{Float, with_float};
use crate::line::LineMut;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands, Output};
use crate::walk::pieces;

/// Elements generated together: whole Philox blocks, few enough for the L1 cache.
const CHUNK: usize = 1024;
/// Roughly the time for one element.
const NANOS: f32 = 4.0;

pub(super) fn supports(op: &Random) -> bool {
    use Distribution::{Normal, Uniform};
    matches!(op.distribution(), Uniform { .. } | Normal { .. }) && is_float(op.y().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Random, call: &mut Call<'a>) -> Result<()> {
    fill(isa, op, call.view_mut(op.y())?)
}

pub(super) fn fill(isa: Isa, op: &Random, y: Output<'_>) -> Result<()> {
    let mut layout = [*y.layout()];
    Layout::coalesce(&mut layout);
    let (starts, width, stride) = layout[0].split_last_axis();
    let total = layout[0].len();

    parallel::each_range(total.div_ceil(CHUNK), CHUNK as f32 * NANOS, &|chunks| {
        let first = chunks.start * CHUNK;
        with_float!(y.dtype(), T => {
            let mut values = Scratch::<T>::new(CHUNK)?;
            for chunk in pieces(total.min(chunks.end * CHUNK) - first, CHUNK) {
                let mut index = first + chunk.start;
                generate(isa, op, index, &mut values[..chunk.len().next_multiple_of(4)]);
                let mut rest = &values[..chunk.len()];
                for start in starts.offsets().skip(index / width) {
                    let column = index % width;
                    let part;
                    (part, rest) = rest.split_at(rest.len().min(width - column));
                    let first = y.address(start.wrapping_add_signed(column as isize * stride));
                    // SAFETY: this is part of a row of the output, and no other chunk has it.
                    let mut line = unsafe { LineMut::new(first, y.dtype(), part.len(), stride) };
                    line.write(isa, |y| y.copy_from_slice(part))?;
                    index += part.len();
                    if rest.is_empty() {
                        break;
                    }
                }
            }
            Ok(())
        })
    })
}

/// The elements from index `first` on, in whole blocks.
fn generate<T: Fraction>(isa: Isa, op: &Random, first: usize, values: &mut [T]) {
    let first_block = op.first_block().wrapping_add((first / T::PER_BLOCK) as u64);
    vectorize!(isa, V => {
        for (block, values) in (0..).zip(values.chunks_exact_mut(T::PER_BLOCK)) {
            T::fractions(philox(op.seed(), first_block.wrapping_add(block)), values);
        }
        if let Some(range) = op.uniform_range() {
            let [low, span, least, greatest] =
                [range.low, range.span, range.least, range.greatest].map(T::from_f64);
            for value in values.iter_mut() {
                let drawn = value.fused_mul_add(span, low);
                let drawn = if drawn < least { least } else { drawn };
                *value = if drawn > greatest { greatest } else { drawn };
            }
        }
    });
    if let Distribution::Normal { mean, deviation } = op.distribution() {
        for [u, v] in values.as_chunks_mut().0 {
            let radius = deviation * (-2.0 * (1.0 - (*u).into()).ln()).sqrt();
            let (sin, cos) = (TAU * (*v).into()).sin_cos();
            (*u, *v) = (
                T::from_f64(mean + radius * cos),
                T::from_f64(mean + radius * sin),
            );
        }
    }
}

trait Fraction: Float {
    const PER_BLOCK: usize;

    /// Turns one block into `PER_BLOCK` values in [0, 1).
    fn fractions(words: [u32; 4], values: &mut [Self]);
    fn fused_mul_add(self, factor: Self, addend: Self) -> Self;
}

impl Fraction for f32 {
    const PER_BLOCK: usize = 4;

    #[inline(always)]
    fn fractions(words: [u32; 4], values: &mut [f32]) {
        for (value, word) in values.iter_mut().zip(words) {
            *value = (word >> 8) as f32 / (1 << 24) as f32;
        }
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: f32, addend: f32) -> f32 {
        self.mul_add(factor, addend)
    }
}

impl Fraction for f64 {
    const PER_BLOCK: usize = 2;

    #[inline(always)]
    fn fractions(words: [u32; 4], values: &mut [f64]) {
        for (value, &[high, low]) in values.iter_mut().zip(words.as_chunks().0) {
            let bits = u64::from(high) << 32 | u64::from(low);
            *value = (bits >> 11) as f64 / (1u64 << 53) as f64;
        }
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: f64, addend: f64) -> f64 {
        self.mul_add(factor, addend)
    }
}
