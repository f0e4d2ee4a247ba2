//! Up to four long sums of strided terms. Gathering the terms into vectors would cost more than
//! multiplying them one by one where they lie.

use compute_core::DType;

use super::product::Product;
use crate::convert::{Widen, with_stored};
use crate::float::Float;
use crate::walk::pieces;

/// Independent sums for each result, which hide the latency of an addition.
const CHAINS: usize = 4;
/// The terms of a run in each of them.
const RUN: usize = 256;

pub(super) fn suits(product: &Product) -> bool {
    let Product { a, b, c, .. } = product;
    // Rows of f32 that adjoin are taken apart by shuffles.
    let is_compact = b.dtype == DType::F32
        && b.column_stride == 1
        && b.row_stride == b.columns as isize
        && b.columns < 4;
    let has_vectors = a.has_dense_rows() && (b.has_dense_columns() || is_compact);
    // A dequantised B is f32, whatever A is.
    a.dtype == b.dtype && c.rows * c.columns <= 4 && !has_vectors
}

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others compute in `T`.
pub(super) unsafe fn multiply<T: Float>(product: &Product) {
    assert_eq!(product.a.dtype, product.b.dtype);
    let c = &product.c;
    let totals = &mut [0.0; 4][..c.rows * c.columns];
    for k in pieces(product.a.columns, RUN * CHAINS) {
        let part = product.plain_part(k, *c);
        for (row, totals) in totals.chunks_mut(c.columns).enumerate() {
            for (column, totals) in (0..).step_by(2).zip(totals.chunks_mut(2)) {
                // SAFETY: the caller's promise is passed on.
                with_stored!(part.a.dtype, S => unsafe {
                    match totals.len() {
                        1 => add_dots::<S, 1>(&part, row, column, totals),
                        _ => add_dots::<S, 2>(&part, row, column, totals),
                    }
                });
            }
        }
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { product.scale_totals::<T>(totals) }
}

/// # Safety
/// A and B are valid matrices of `S`, and B has `COLUMNS` from `column` on.
unsafe fn add_dots<S: Widen, const COLUMNS: usize>(
    product: &Product,
    row: usize,
    column: usize,
    totals: &mut [f64],
) {
    let Product { a, b, .. } = product;
    let (mut left, mut right) = (a.at(row, 0).cast::<S>(), b.at(0, column).cast::<S>());
    let mut add_next = |sums: &mut [S::Wide; COLUMNS]| {
        for (column, sum) in (0..).zip(sums) {
            // SAFETY: it is called once for each k.
            *sum = *sum
                + unsafe {
                    (*left).widened() * (*right.offset(column * b.column_stride)).widened()
                };
        }
        (left, right) = (
            left.wrapping_offset(a.column_stride),
            right.wrapping_offset(b.row_stride),
        );
    };
    let mut chains = [[S::Wide::default(); COLUMNS]; CHAINS];
    for _ in 0..a.columns / CHAINS {
        chains.iter_mut().for_each(&mut add_next);
    }
    (0..a.columns % CHAINS).for_each(|_| add_next(&mut chains[0]));
    for sums in chains {
        totals
            .iter_mut()
            .zip(sums)
            .for_each(|(total, sum)| *total += sum.into());
    }
}
