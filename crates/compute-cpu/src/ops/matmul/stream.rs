//! A few rows times a row-major B, which is read once from where it lies, a few rows at a time.

use compute_core::Result;

use super::blocked::{self, Blocking};
use super::matrix::Matrix;
use super::pack::pack;
use super::product::Product;
use crate::convert::{WideLanes, Widen, with_stored};
use crate::float::Float;
use crate::scratch::Scratch;
use crate::simd::{CACHE_LINE, Isa, Lanes, Pair, Register, prefetch, vectorize};
use crate::walk::pieces;

/// The most rows of a register tile, which is two vectors wide.
const MAX_ROWS: usize = 4;
/// Rows of B in one step: as many as one set of the L1 cache holds, since they may all fall in one.
const DEPTH: usize = 8;
/// Columns of A that are packed together.
const A_DEPTH: usize = 256;
/// The CPU's prefetcher wants long runs: on Zen 3, 512 columns were a third slower.
const BLOCK_COLUMNS: usize = 4096;
/// With more rows than this, packing B is about as fast on Zen 3 and Sapphire Rapids.
const MAX_HEIGHT: usize = 40;
/// How far ahead to prefetch, in tiles of sums. On Zen 5, two were a quarter slower and eight no faster.
const TILES_AHEAD: usize = 4;

pub(super) fn suits(product: &Product) -> bool {
    let Product { a, b, .. } = product;
    b.column_stride == 1 && a.rows <= MAX_HEIGHT && b.rows >= 4 * DEPTH && b.columns >= 64
}

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others compute in `T`.
pub(super) unsafe fn multiply<T: Float>(isa: Isa, product: &Product) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let width = vectorize!(isa, V => 2 * T::Lanes::<V>::LANES);
    let (depth, columns) = (b.rows / DEPTH * DEPTH, b.columns / width * width);
    let whole = product.tile(0..c.rows, 0..columns);
    let ragged = product.tile(0..c.rows, columns..c.columns);
    let last_rows = Product {
        a: a.block(0..a.rows, depth..a.columns),
        b: b.block(depth..b.rows, 0..columns),
        beta: if depth == 0 { product.beta } else { 1.0 },
        ..whole
    };
    // SAFETY: these are parts of the product.
    unsafe {
        multiply_whole_tiles::<T>(isa, &whole, depth, width)?;
        for edge in [last_rows, ragged] {
            if edge.b.rows > 0 && edge.b.columns > 0 {
                blocked::multiply::<T>(isa, &edge, Blocking::EDGE)?;
            }
        }
    }
    Ok(())
}

/// # Safety
/// As for [`multiply`]. `DEPTH` divides `depth`, and a tile's `width` divides the columns.
unsafe fn multiply_whole_tiles<T: Float>(
    isa: Isa,
    product: &Product,
    depth: usize,
    width: usize,
) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let groups = a.rows.div_ceil(MAX_ROWS);
    let tile_rows = a.rows.div_ceil(groups);
    let height = groups * tile_rows;
    // Ending a run takes a pass over C, which counts for more the more rows there are.
    let run = if groups == 1 { A_DEPTH } else { 2 * A_DEPTH };
    let mut all_sums = Scratch::<T>::new(height * c.columns.min(BLOCK_COLUMNS))?;
    let mut a_panels = Scratch::<T>::new((a.rows + 1) * A_DEPTH)?;

    for columns in pieces(c.columns, BLOCK_COLUMNS) {
        let sums = &mut all_sums[..height * columns.len()];
        sums.fill(T::zeroed());
        let ahead = prefetch_distance(&b.block(0..depth, columns.clone()), a.rows, width);
        for k in pieces(depth, A_DEPTH) {
            // SAFETY: the block is part of A.
            unsafe { pack(isa, &a.block(0..a.rows, k.clone()), DEPTH, &mut a_panels) };
            let b = b.block(k.clone(), columns.clone());
            with_stored!(b.dtype, S => {
                let mut steps = Steps::<S> {
                    a: bytemuck::cast_slice(&a_panels),
                    a_rows: a.rows,
                    b,
                    sums: bytemuck::cast_slice_mut(sums),
                    groups,
                    ahead,
                };
                // SAFETY: the block of B is whole tiles, and the sums are sized for it.
                unsafe { steps.run(isa, tile_rows) };
            });
            if k.end.is_multiple_of(run) || k.end == depth {
                let beta = if k.end <= run { product.beta } else { 1.0 };
                let scales = [product.alpha, beta].map(T::from_f64);
                let c = c.block(0..c.rows, columns.clone());
                // SAFETY: this is whole tiles of C, which is native and exclusive.
                vectorize!(isa, V => unsafe { end_run::<T, Pair<T::Lanes<V>>>(sums, height, scales, &c) });
            }
        }
    }
    Ok(())
}

/// c = alpha sums + beta c, and the sums start again from zero. They are tiles of `height` rows.
///
/// # Safety
/// `c` is native and exclusive, and `W` is as wide as a tile.
#[inline(always)]
unsafe fn end_run<T: Float, W: Lanes<Element = T>>(
    sums: &mut [T],
    height: usize,
    [alpha, beta]: [T; 2],
    c: &Matrix,
) {
    for row in 0..c.rows {
        // SAFETY: these are dense elements of C, which is exclusive.
        let c = unsafe { std::slice::from_raw_parts_mut(c.at(row, 0).cast::<T>(), c.columns) };
        let tiles = sums.chunks_exact_mut(height * W::LANES);
        for (c, tile) in c.chunks_exact_mut(W::LANES).zip(tiles) {
            let sums = &mut tile[row * W::LANES..][..W::LANES];
            let mut value = W::load(sums) * W::splat(alpha);
            if beta != T::zeroed() {
                value = W::load(c).quick_mul_add(W::splat(beta), value);
            }
            value.store(c);
            W::splat(T::zeroed()).store(sums);
        }
    }
}

/// How many bytes ahead of each row of `b` to fetch.
fn prefetch_distance(b: &Matrix, a_rows: usize, width: usize) -> Option<isize> {
    let size = b.dtype.size();
    if b.columns * size <= 4096 && b.row_stride != b.columns as isize {
        // The CPU's prefetcher hardly gets going in so short a run: fetch the next step's rows.
        Some((DEPTH * size) as isize * b.row_stride)
    } else {
        // With one row it keeps up alone. With eight, prefetches gain 4% on Zen 3 and 70% on Zen 5.
        (a_rows > 1).then_some((TILES_AHEAD * width * size.max(size_of::<f32>())) as isize)
    }
}

/// The methods' callers promise that `b` is whole tiles of dense `T`.
struct Steps<'a, T: Widen> {
    /// Panels of `DEPTH` columns. A last tile that lacks rows reads on into the next panel, for
    /// sums that are never used.
    a: &'a [T::Wide],
    a_rows: usize,
    b: Matrix,
    /// Tile after tile, in the order that a step meets them.
    sums: &'a mut [T::Wide],
    groups: usize,
    ahead: Option<isize>,
}

impl<T: Widen> Steps<'_, T> {
    unsafe fn run(&mut self, isa: Isa, tile_rows: usize) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match tile_rows {
                1 => vectorize!(isa, V => self.sweep::<V, 1>()),
                2 => vectorize!(isa, V => self.sweep::<V, 2>()),
                3 => vectorize!(isa, V => self.sweep::<V, 3>()),
                _ => vectorize!(isa, V => self.sweep::<V, MAX_ROWS>()),
            }
        }
    }

    #[inline(always)]
    unsafe fn sweep<V: Register, const ROWS: usize>(&mut self) {
        let lanes = WideLanes::<T, V>::LANES;
        let (width, stride, ahead) = (2 * lanes, self.b.row_stride, self.ahead);
        for step in 0..self.b.rows / DEPTH {
            let a = &self.a[step * self.a_rows * DEPTH..][..self.groups * ROWS * DEPTH];
            let a = a.as_chunks::<DEPTH>().0.as_chunks::<ROWS>().0;
            let mut b = self.b.at(step * DEPTH, 0).cast::<T>().cast_const();
            for tiles in self.sums.chunks_exact_mut(self.groups * ROWS * width) {
                if let Some(ahead) = ahead {
                    for k in 0..DEPTH as isize {
                        let run = b.wrapping_offset(k * stride).wrapping_byte_offset(ahead);
                        for line in (0..width * size_of::<T>()).step_by(CACHE_LINE) {
                            prefetch(run.wrapping_byte_add(line));
                        }
                    }
                }
                for (tile, a) in tiles.chunks_exact_mut(ROWS * width).zip(a) {
                    let mut sums = [Pair::<WideLanes<T, V>>::splat(T::Wide::default()); ROWS];
                    for (row, sum) in sums.iter_mut().enumerate() {
                        *sum = Pair::load(&tile[row * width..][..width]);
                    }
                    for k in 0..DEPTH {
                        // SAFETY: these are dense elements of B.
                        let run = unsafe {
                            std::slice::from_raw_parts(b.offset(k as isize * stride), width)
                        };
                        let b = Pair(T::load::<V>(run), T::load::<V>(&run[lanes..]));
                        for (sum, a) in sums.iter_mut().zip(a) {
                            *sum = Pair::splat(a[k]).quick_mul_add(b, *sum);
                        }
                    }
                    for (row, sum) in sums.into_iter().enumerate() {
                        sum.store(&mut tile[row * width..][..width]);
                    }
                }
                b = b.wrapping_add(width);
            }
        }
    }
}
