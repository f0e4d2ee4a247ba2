//! Dot products of codes with activations that are rounded to 8 bits.
//!
//! The activations that face one block share a *step*, and are stored as multiples of it. Their
//! sums are kept too, since a block's offset multiplies only those.

use bytemuck::cast;
use compute_core::Result;
use compute_core::op::BlockFormat;

use super::formats::Format;
use super::lanes::{GROUP, Lanes, prefetch_beyond};
use crate::scratch::Scratch;

/// The steps on either side of zero. Without -128, a pair of products fits an i16.
const STEPS: f32 = 127.0;
/// Adding this rounds to an integer, which then stands in the low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// One register's worth for each block. Beside a K format it is i16: the sums of each group's first
/// 16 multiples, then of each one's last 16. Otherwise it is f32: the sums of four activations.
type Sums = [u8; 32];

/// Rows of rounded activations.
pub(crate) struct Rounded {
    k: usize,
    blocks: usize,
    multiples: Scratch<u8>,
    steps: Scratch<f32>,
    sums: Scratch<Sums>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RoundedRow<'a> {
    multiples: &'a [u8],
    steps: &'a [f32],
    sums: &'a [Sums],
}

impl RoundedRow<'_> {
    pub(super) fn len(&self) -> usize {
        self.multiples.len()
    }
}

impl Rounded {
    pub fn new(format: BlockFormat, rows: usize, k: usize) -> Result<Self> {
        let blocks = k / format.block_len();
        Ok(Self {
            k,
            blocks,
            multiples: Scratch::new(rows * k)?,
            steps: Scratch::new(rows * blocks)?,
            sums: Scratch::new(rows * blocks)?,
        })
    }

    pub fn row(&self, row: usize) -> RoundedRow<'_> {
        RoundedRow {
            multiples: &self.multiples[row * self.k..][..self.k],
            steps: &self.steps[row * self.blocks..][..self.blocks],
            sums: &self.sums[row * self.blocks..][..self.blocks],
        }
    }

    #[inline(always)]
    pub(super) fn set_row<F: Format, L: Lanes>(&mut self, row: usize, a: &[f32]) {
        for (block, a) in (row * self.blocks..).zip(a.chunks_exact(F::LEN)) {
            let multiples = &mut self.multiples[block * F::LEN..][..F::LEN];
            let step = round(a, multiples);
            self.steps[block] = step;
            self.sums[block] = if F::GROUPS == 1 {
                let pairs = L::products(L::bytes(&[1; GROUP]), L::bytes(multiples));
                let fours = L::to_floats(L::pair_sums(pairs, L::shorts([1; 16])));
                cast(L::to_array(L::mul(fours, L::splat(step))))
            } else {
                let mut sums = [0i16; 16];
                for (index, run) in multiples.chunks_exact(16).enumerate() {
                    let each = run.iter().map(|byte| i16::from(byte.cast_signed()));
                    sums[index % 2 * 8 + index / 2] = each.sum();
                }
                cast(sums)
            };
        }
    }
}

/// Gives the step, which is not finite if an activation is not.
#[inline(always)]
fn round(a: &[f32], multiples: &mut [u8]) -> f32 {
    // As integers, sizes keep their order, and a NaN is the largest.
    let mut largest = 0;
    for a in a {
        largest = a.abs().to_bits().max(largest);
    }
    let largest = f32::from_bits(largest);
    let per_step = Some(STEPS / largest).filter(|it| it.is_finite());
    let per_step = per_step.unwrap_or(0.0);
    for (multiple, a) in multiples.iter_mut().zip(a) {
        *multiple = (a * per_step + ROUNDER).to_bits() as u8;
    }
    largest / STEPS
}

/// Which factor goes with each of a K format's [`Sums`].
const fn order(span: usize) -> [u8; 16] {
    let (mut order, mut index) = ([0; 16], 0);
    while index < 16 {
        order[index] = ((index % 8 * GROUP + index / 8 * 16) / span) as u8;
        index += 1;
    }
    order
}

#[inline(always)]
pub(super) fn dot<F: Format, L: Lanes>(blocks: &[u8], a: RoundedRow<'_>) -> f32 {
    let (mut scaled, mut offsets) = (L::splat(0.0), L::splat(0.0));
    let activations = a.multiples.chunks_exact(F::LEN).zip(a.steps).zip(a.sums);
    for (block, ((multiples, &step), &sums)) in blocks.chunks_exact(F::BYTES).zip(activations) {
        prefetch_beyond(block);
        let step = L::splat(step);
        let (products, sums) = if F::GROUPS == 1 {
            let pairs = group_products::<F, L>(block, multiples, 0);
            let products = L::pair_sums(pairs, L::shorts([1; 16]));
            (products, L::floats(cast(sums)))
        } else {
            let (factors, order) = (F::factors(block), const { order(F::SPAN) });
            let scales = L::reordered(factors.scales, order);
            let mut products = L::pair_sums(scales, L::shorts([0; 16]));
            for group in 0..F::GROUPS {
                let pairs = group_products::<F, L>(block, multiples, group);
                let scales = L::repeat_in_halves(scales, group);
                products = L::add(products, L::pair_sums(pairs, scales));
            }
            let sums = L::pair_sums(L::reordered(factors.offsets, order), L::shorts(cast(sums)));
            (products, L::mul(L::to_floats(sums), step))
        };
        let scale = L::mul(L::half(&block[F::SCALE_AT..]), step);
        scaled = L::mul_add(scale, L::to_floats(products), scaled);
        if F::OFFSET != 0.0 {
            offsets = L::mul_add(L::half(&block[F::OFFSET_AT..]), sums, offsets);
        }
    }
    L::sum(L::mul_add(offsets, L::splat(F::OFFSET), scaled))
}

#[inline(always)]
fn group_products<F: Format, L: Lanes>(block: &[u8], multiples: &[u8], group: usize) -> L::Shorts {
    let (codes, a) = (
        F::codes::<L>(block, group),
        L::bytes(&multiples[group * GROUP..]),
    );
    match F::OFFSET == 0.0 {
        true => L::signed_products(codes, a),
        false => L::products(codes, a),
    }
}
