//! The products of attention, on small padded matrices of f32.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use compute_core::{DType, Result, bf16, f16};

use crate::convert::Widen;
use crate::scratch::Scratch;
use crate::simd::{Isa, Lanes, Pair, Register, Vector, vectorize};
use crate::view::Input;

/// The lanes of the widest vector that is used: two registers of AVX-512.
const MOST_LANES: usize = 32;
/// One cache line. It makes a row an odd number of them, so that a column meets every set.
const SPARE: usize = 16;

/// The distance between rows of `width`: whole vectors, then a spare end that no product touches.
pub(super) fn stride(width: usize) -> usize {
    width.next_multiple_of(MOST_LANES) + SPARE
}

#[derive(Clone, Copy)]
pub(super) struct Matrix<S> {
    values: S,
    width: usize,
    stride: usize,
}

impl Matrix<Scratch<f32>> {
    pub fn scratch(rows: usize, width: usize) -> Result<Self> {
        Ok(Self::new(Scratch::new(rows * stride(width))?, width))
    }
}

impl<S: Deref<Target = [f32]>> Matrix<S> {
    pub fn new(values: S, width: usize) -> Self {
        Self {
            values,
            width,
            stride: stride(width),
        }
    }

    /// Only the first `width` columns.
    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    pub fn view(&self) -> Matrix<&[f32]> {
        Matrix {
            values: &self.values,
            width: self.width,
            stride: self.stride,
        }
    }
}

impl<S: DerefMut<Target = [f32]>> Matrix<S> {
    pub fn view_mut(&mut self) -> Matrix<&mut [f32]> {
        Matrix {
            values: &mut self.values,
            width: self.width,
            stride: self.stride,
        }
    }

    pub fn all_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    /// Each with its padding.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_exact_mut(self.stride)
    }
}

/// Widens `count` tokens of one head, from `place` on, into rows that zeros pad to whole vectors.
pub(super) fn fetch(
    isa: Isa,
    from: &Input<'_>,
    place: [usize; 3],
    to: &mut [f32],
    count: usize,
) -> Result<()> {
    match from.dtype() {
        DType::F16 => vectorize!(isa, V => fetch_as::<V, f16>(from, place, to, count)),
        DType::BF16 => vectorize!(isa, V => fetch_as::<V, bf16>(from, place, to, count)),
        _ => vectorize!(isa, V => fetch_as::<V, f32>(from, place, to, count)),
    }
}

#[inline(always)]
fn fetch_as<V: Register, E: Widen<Wide = f32> + Pod>(
    from: &Input<'_>,
    place: [usize; 3],
    to: &mut [f32],
    count: usize,
) -> Result<()> {
    let (first, layout) = (from.row_at(place), from.layout());
    let (width, step) = (first.len(), layout.strides()[2]);
    assert!(place[2] + count <= layout.shape()[2]);
    for (token, to) in (0..count).zip(to.chunks_exact_mut(stride(width))) {
        // SAFETY: this is another token of the same head.
        let line = unsafe { first.shifted(token as isize * step) };
        E::widen::<V>(&line.bits()?, to);
        if !width.is_multiple_of(MOST_LANES) {
            to[width..width.next_multiple_of(MOST_LANES)].fill(0.0);
        }
    }
    Ok(())
}

/// The dot product of each row of `q` with each of the first `count` rows of `k`.
pub(super) fn dots(
    isa: Isa,
    q: Matrix<&[f32]>,
    k: Matrix<&[f32]>,
    count: usize,
    mut scores: Matrix<&mut [f32]>,
) {
    vectorize!(isa, V => {
        let width = q.width.next_multiple_of(V::LANES);
        for (q, scores) in q.values.chunks_exact(q.stride).zip(scores.rows_mut()) {
            let mut fours = k.values.chunks_exact(4 * k.stride);
            for (scores, keys) in scores[..count.next_multiple_of(4)].chunks_exact_mut(4).zip(&mut fours) {
                four_dots::<V>(&q[..width], keys, k.stride, scores);
            }
        }
    });
}

#[inline(always)]
fn four_dots<V: Vector>(q: &[f32], keys: &[f32], stride: usize, scores: &mut [f32]) {
    let keys: [&[f32]; 4] = std::array::from_fn(|key| &keys[key * stride..][..q.len()]);
    let mut sums = [V::splat(0.0); 4];
    for start in (0..q.len() / V::LANES).map(|vector| vector * V::LANES) {
        let q = V::load(&q[start..start + V::LANES]);
        for (sum, key) in sums.iter_mut().zip(keys) {
            *sum = V::load(&key[start..start + V::LANES]).quick_mul_add(q, *sum);
        }
    }
    for (score, sum) in scores.iter_mut().zip(sums) {
        *score = sum.sum();
    }
}

/// Makes the first `count` rows of `from` the first columns of `to`, and a few more with them.
pub(super) fn transpose(isa: Isa, from: Matrix<&[f32]>, count: usize, to: Matrix<&mut [f32]>) {
    let [rows, columns] = [count, from.width].map(|size| size.next_multiple_of(8));
    assert!(rows * from.stride <= from.values.len() && columns <= from.stride);
    assert!(columns * to.stride <= to.values.len() && rows <= to.stride);
    vectorize!(isa, V => for row in (0..rows).step_by(8) {
        for column in (0..columns).step_by(8) {
            let source = from.values[row * from.stride + column..].as_ptr();
            let target = to.values[column * to.stride + row..].as_mut_ptr();
            // SAFETY: the assertions keep each block inside its own matrix.
            unsafe { V::transpose_8x8(source, from.stride as isize, target, to.stride as isize) };
        }
    });
}

/// `c = a b`, or with `factors`, `c = factors[row] c + a b`.
pub(super) fn multiply(
    isa: Isa,
    a: Matrix<&[f32]>,
    b: Matrix<&[f32]>,
    factors: Option<&[f32]>,
    mut c: Matrix<&mut [f32]>,
) {
    let rows = c.values.len() / c.stride;
    // Each strip of `b` stays in the L1 cache while all the rows pass it.
    vectorize!(isa, V => for column in (0..c.width).step_by(2 * V::LANES) {
        let mut row = 0;
        while row < rows {
            let corner = (row, column);
            row += match rows - row {
                1 => strip::<Pair<V>, 1>(a, b, factors, &mut c, corner),
                2 => strip::<Pair<V>, 2>(a, b, factors, &mut c, corner),
                3 => strip::<Pair<V>, 3>(a, b, factors, &mut c, corner),
                4 | 5 => strip::<Pair<V>, 4>(a, b, factors, &mut c, corner),
                _ => strip::<Pair<V>, 6>(a, b, factors, &mut c, corner),
            };
        }
    });
}

/// One vector of each of `ROWS` rows of the product, in registers. Returns `ROWS`.
#[inline(always)]
fn strip<V: Vector, const ROWS: usize>(
    a: Matrix<&[f32]>,
    b: Matrix<&[f32]>,
    factors: Option<&[f32]>,
    c: &mut Matrix<&mut [f32]>,
    (top, column): (usize, usize),
) -> usize {
    let depth = a.width;
    let rows: [&[f32]; ROWS] =
        std::array::from_fn(|row| &a.values[(top + row) * a.stride..][..depth]);
    let strip = &b.values[column..][..(depth - 1) * b.stride + V::LANES];
    let mut sums = [V::splat(0.0); ROWS];
    for term in 0..depth {
        // SAFETY: `strip` reaches to the end of the last term's vector.
        let b =
            V::load(unsafe { strip.get_unchecked(term * b.stride..term * b.stride + V::LANES) });
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum = V::splat(row[term]).quick_mul_add(b, *sum);
        }
    }
    for (row, mut sum) in (top..).zip(sums) {
        let c = &mut c.values[row * c.stride + column..][..V::LANES];
        if let Some(factors) = factors {
            sum = V::load(c).quick_mul_add(V::splat(factors[row]), sum);
        }
        sum.store(c);
    }
    ROWS
}
