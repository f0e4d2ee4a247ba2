//! A small output with a long k. Its tiles are too few for the threads, so k is cut into *parts*
//! too. The cuts depend on the shapes alone, and the parts' sums are added in order, in f64.

use compute_core::Result;

use super::matrix::Matrix;
use super::method::Method;
use super::product::Product;
use super::tiling::{LARGEST_DEEP, Tiling};
use crate::ops::unary::Apply;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::Isa;

/// A longer side, or a larger batch, gives enough tiles.
const LONGEST_SIDE: usize = 256;
const LARGEST_BATCH: usize = 15;
/// Dot products lose a third of their speed on parts of 1024 terms, whose runs of memory are short.
const LEAST_DEPTH: usize = 8192;
const LEAST_NANOS: f32 = 20_000.0;
const MOST_PARTS: usize = 64;
/// The sums of all parts take 2 MiB at most, in f64.
const MOST_SUMS: usize = 1 << 18;

/// The depth of a part, if the product is to be cut.
pub(super) fn depth(batch: usize, product: &Product) -> Option<usize> {
    let (k, c) = (product.a.columns, &product.c);
    if batch > LARGEST_BATCH || c.rows.max(c.columns) > LONGEST_SIDE {
        return None;
    }
    let worthwhile = (k / LEAST_DEPTH).min((product.nanos() / LEAST_NANOS) as usize);
    let parts = worthwhile
        .min(MOST_PARTS)
        .min(MOST_SUMS / (c.rows * c.columns));
    (parts > 1).then(|| k.div_ceil(1 << parts.ilog2()).next_multiple_of(16))
}

/// # Safety
/// As for [`Product::run`].
pub(super) unsafe fn run<T: Apply>(isa: Isa, product: &Product, depth: usize) -> Result<()> {
    let (k, [rows, columns]) = (product.a.columns, [product.c.rows, product.c.columns]);
    let parts = k.div_ceil(depth);
    let mut sums = Scratch::<T>::new(parts * rows * columns)?;
    let stacked = Matrix::over(&mut sums, parts * rows, columns, columns);
    let part = |index: usize| {
        let c = stacked.block(index * rows..(index + 1) * rows, 0..columns);
        product.plain_part(index * depth..k.min((index + 1) * depth), c)
    };
    let (method, threads) = (
        Method::choose(isa, &part(0)),
        parallel::threads_for(product.nanos()),
    );
    let tiling = Tiling::new(parts, [rows, columns], LARGEST_DEEP, threads, 1);
    parallel::each_index(parts * tiling.len(), threads, &|task| {
        let (rows, columns) = tiling.tile(task % tiling.len());
        // SAFETY: these are parts of A and B, and no other task has this tile of the sums.
        unsafe {
            part(task / tiling.len())
                .tile(rows, columns)
                .run::<T>(isa, method)
        }
    })?;

    let mut totals = Scratch::<f64>::new(rows * columns)?;
    totals.fill(0.0);
    for part in sums.chunks(rows * columns) {
        totals
            .iter_mut()
            .zip(part)
            .for_each(|(total, &sum)| *total += sum.into());
    }
    drop(sums);
    // SAFETY: the caller's promise is passed on.
    unsafe {
        product.with_epilogue::<T>(isa, &|product| {
            product.scale_totals::<T>(&totals);
            Ok(())
        })
    }
}
