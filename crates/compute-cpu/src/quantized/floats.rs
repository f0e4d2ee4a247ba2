//! Weights as f32, into memory or straight into a dot product.

use super::formats::Format;
use super::lanes::{GROUP, Lanes, prefetch_beyond};

/// Gives `visit` each group's number and weights. Only the sum rounds, so they are the same with
/// FMA and without.
#[inline(always)]
fn each_group<F: Format, L: Lanes>(block: &[u8], mut visit: impl FnMut(usize, [L::Floats; 4])) {
    let scale = L::half(&block[F::SCALE_AT..]);
    let offset = L::mul(L::half(&block[F::OFFSET_AT..]), L::splat(F::OFFSET));
    let factors = F::factors(block);
    for group in 0..F::GROUPS {
        let mut weights = L::widen(F::codes::<L>(block, group));
        for (quarter, weights) in weights.iter_mut().enumerate() {
            let span = (group * GROUP + quarter * 8) / F::SPAN;
            let scale = L::mul(scale, L::splat(factors.scales[span].cast_signed().into()));
            let offset = L::mul(offset, L::splat(factors.offsets[span].cast_signed().into()));
            *weights = match F::OFFSET == 0.0 {
                true => L::mul(scale, *weights),
                false => L::mul_add(scale, *weights, offset),
            };
        }
        visit(group, weights);
    }
}

#[inline(always)]
pub(super) fn dequantize<F: Format, L: Lanes>(blocks: &[u8], values: &mut [f32]) {
    let outputs = values.chunks_exact_mut(F::LEN);
    for (block, values) in blocks.chunks_exact(F::BYTES).zip(outputs) {
        let (values, _) = values.as_chunks_mut();
        each_group::<F, L>(
            block,
            #[inline(always)]
            |group, weights| {
                for (quarter, weights) in weights.into_iter().enumerate() {
                    values[4 * group + quarter] = L::to_array(weights);
                }
            },
        );
    }
}

#[inline(always)]
pub(super) fn dot<F: Format, L: Lanes>(blocks: &[u8], a: &[f32]) -> f32 {
    let mut sums = [L::splat(0.0); 4];
    for (block, a) in blocks.chunks_exact(F::BYTES).zip(a.chunks_exact(F::LEN)) {
        prefetch_beyond(block);
        let (a, _) = a.as_chunks();
        each_group::<F, L>(
            block,
            #[inline(always)]
            |group, weights| {
                for (quarter, sum) in sums.iter_mut().enumerate() {
                    *sum = L::mul_add(weights[quarter], L::floats(a[4 * group + quarter]), *sum);
                }
            },
        );
    }
    let one = L::splat(1.0);
    let (front, back) = (
        L::mul_add(sums[0], one, sums[1]),
        L::mul_add(sums[2], one, sums[3]),
    );
    L::sum(L::mul_add(front, one, back))
}
