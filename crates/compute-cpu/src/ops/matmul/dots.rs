//! A few rows times a transposed B: dot products, straight from where B lies. A B of so few columns
//! that they would leave a vector empty is transposed first.

use compute_core::Result;

use super::blocked::even_step;
use super::matrix::Matrix;
use super::pack::{pack, padded_stride};
use super::product::Product;
use crate::convert::{WideLanes, Widen, with_stored};
use crate::float::Float;
use crate::scratch::Scratch;
use crate::simd::{Isa, Lanes, Register, prefetch, vectorize};
use crate::walk::pieces;

/// The largest tile: 12 sums, 3 vectors of B and one of A fill the 16 registers of AVX2.
const MAX_ROWS: usize = 4;
/// With more rows than this, packing B is as fast on Zen 3 and Sapphire Rapids.
const MAX_HEIGHT: usize = 24;
/// A block of A takes 256 KiB of the L2 cache. Blocks for the L1 cache cut B into shorter runs, and
/// were a fifth slower or more.
const A_ELEMENTS: usize = 1 << 16;
/// The terms of a run in each lane.
const RUN: usize = 512;
/// Enough for the widest vector.
const MAX_LANES: usize = 16;

/// The most elements of a B that is transposed first, in a block and in a row.
const PACKED_ELEMENTS: usize = 1 << 12;
const NARROW: usize = 16;

pub(super) fn suits(product: &Product) -> bool {
    let Product { a, b, .. } = product;
    let transposed = b.row_stride == 1 && (b.column_stride != 1 || b.columns == 1);
    let is_narrow = b.columns < NARROW && b.rows >= 128;
    (transposed || is_narrow) && a.rows <= MAX_HEIGHT && b.rows >= 32
}

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others compute in `T`.
pub(super) unsafe fn multiply<T: Float>(isa: Isa, product: &Product) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let packs_b = b.row_stride != 1;
    // An aligned copy pays only if it is read many times.
    let packs_a = !a.is_native() || b.columns > NARROW;
    let most = match packs_b {
        true => PACKED_ELEMENTS / b.columns,
        false => A_ELEMENTS * size_of::<f32>() / size_of::<T>() / a.rows,
    };
    let depth = even_step(
        b.rows,
        most.min(RUN * vectorize!(isa, V => T::Lanes::<V>::LANES)),
    );
    let stride = padded_stride(depth);
    let mut a_rows = Scratch::<T>::new(usize::from(packs_a) * a.rows * stride)?;
    let mut b_rows = Scratch::<T>::new(usize::from(packs_b) * b.columns * stride)?;
    for k in pieces(b.rows, depth) {
        let packed = |block: Matrix, rows: &mut [T]| {
            if rows.is_empty() {
                return block;
            }
            // SAFETY: the block is part of A or B.
            unsafe { pack(isa, &block, stride, rows) };
            Matrix::over(rows, block.rows, block.columns, stride)
        };
        let (of_a, of_b) = (
            a.block(0..a.rows, k.clone()),
            b.block(k.clone(), 0..b.columns).transposed(),
        );
        let a = packed(of_a, &mut a_rows);
        let dots = Dots {
            a,
            b: if of_b == of_a {
                a
            } else {
                packed(of_b, &mut b_rows)
            },
            c: *c,
            alpha: product.alpha,
            beta: if k.start == 0 { product.beta } else { 1.0 },
        };
        // SAFETY: A is native now, B has dense rows, and the rest is the caller's promise.
        with_stored!(dots.b.dtype, S => unsafe { dots.run::<S>(isa) });
    }
    Ok(())
}

/// Each element of `c` from a row of `a` and a row of `b`.
///
/// The methods' callers promise that `a` is native, that `b` has dense rows of `T`, and that `c`
/// is native and exclusive.
struct Dots {
    a: Matrix,
    b: Matrix,
    c: Matrix,
    alpha: f64,
    beta: f64,
}

impl Dots {
    unsafe fn run<T: Widen>(&self, isa: Isa) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self.c.rows.div_ceil(self.c.rows.div_ceil(MAX_ROWS)) {
                1 if self.c.columns <= 2 => vectorize!(isa, V => self.one_by_one::<V, T>()),
                1 => vectorize!(isa, V => self.sweep::<V, T, 1, 6>()),
                2 => vectorize!(isa, V => self.sweep::<V, T, 2, 4>()),
                3 => vectorize!(isa, V => self.sweep::<V, T, 3, 3>()),
                _ => vectorize!(isa, V => self.sweep::<V, T, MAX_ROWS, 3>()),
            }
        }
    }

    /// For one row, and too few columns for a tile. Four vectors of sums hide the latency instead.
    #[inline(always)]
    unsafe fn one_by_one<V: Register, T: Widen>(&self) {
        let (len, lanes) = (self.a.columns, WideLanes::<T, V>::LANES);
        let steps = len / (4 * lanes);
        for column in 0..self.c.columns {
            let (a, b) = (
                self.a.first.cast::<T::Wide>(),
                self.b.at(column, 0).cast::<T>(),
            );
            let mut sums = [WideLanes::<T, V>::splat(T::Wide::default()); 4];
            // SAFETY: these are parts of a row of A and of one of B, and an element of C.
            unsafe {
                for step in 0..steps {
                    for (k, sum) in (4 * step * lanes..).step_by(lanes).zip(&mut sums) {
                        let b = T::load::<V>(std::slice::from_raw_parts(b.add(k), lanes));
                        *sum = b.quick_mul_add(
                            Lanes::load(std::slice::from_raw_parts(a.add(k), lanes)),
                            *sum,
                        );
                    }
                }
                let (done, mut ahead) = (4 * steps * lanes, Ahead { bytes: 0, step: 0 });
                let [[rest]] =
                    tile::<V, T, 1, 1>([a.add(done)], [b.add(done)], len - done, &mut ahead);
                self.finish(
                    0,
                    column,
                    ((sums[0] + sums[1]) + (sums[2] + sums[3])).sum() + rest,
                );
            }
        }
    }

    /// The element is part of `c`.
    #[inline(always)]
    unsafe fn finish<T: Float>(&self, row: usize, column: usize, sum: T) {
        // SAFETY: the caller's promise is passed on.
        let (c, scaled) = (
            unsafe { &mut *self.c.at(row, column).cast::<T>() },
            T::from_f64(self.alpha) * sum,
        );
        *c = match self.beta {
            0.0 => scaled,
            beta => scaled + T::from_f64(beta) * *c,
        };
    }

    #[inline(always)]
    unsafe fn sweep<V: Register, T: Widen, const ROWS: usize, const COLUMNS: usize>(&self) {
        let c = &self.c;
        let passes = c.rows.div_ceil(ROWS) as isize;
        let vector_bytes = (WideLanes::<T, V>::LANES * size_of::<T>()) as isize;
        for columns in pieces(c.columns, COLUMNS) {
            // A tile at the edge repeats its last row or column.
            let b: [*const T; COLUMNS] = row_starts(&self.b, columns.start);
            let mut ahead = match passes {
                1 => Ahead {
                    bytes: 256,
                    step: vector_bytes,
                },
                // Only the first pass reads memory, so all share the fetching of the next columns.
                _ => Ahead {
                    bytes: (COLUMNS * size_of::<T>()) as isize * self.b.row_stride,
                    step: (vector_bytes + passes - 1) / passes,
                },
            };
            for rows in pieces(c.rows, ROWS) {
                let a: [*const T::Wide; ROWS] = row_starts(&self.a, rows.start);
                // SAFETY: these are rows of A and B.
                let sums = unsafe { tile::<V, T, ROWS, COLUMNS>(a, b, self.a.columns, &mut ahead) };
                for (row, sums) in rows.zip(sums) {
                    for (column, sum) in columns.clone().zip(sums) {
                        // SAFETY: the element is part of C.
                        unsafe { self.finish(row, column, sum) };
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn row_starts<T, const N: usize>(matrix: &Matrix, first: usize) -> [*const T; N] {
    std::array::from_fn(|row| {
        matrix
            .at((first + row).min(matrix.rows - 1), 0)
            .cast_const()
            .cast()
    })
}

/// What to prefetch, from the start of each row of B.
struct Ahead {
    bytes: isize,
    step: isize,
}

/// # Safety
/// Each pointer is valid for `len` elements.
#[inline(always)]
unsafe fn tile<V: Register, T: Widen, const ROWS: usize, const COLUMNS: usize>(
    a: [*const T::Wide; ROWS],
    b: [*const T; COLUMNS],
    len: usize,
    ahead: &mut Ahead,
) -> [[T::Wide; COLUMNS]; ROWS] {
    let zero = WideLanes::<T, V>::splat(T::Wide::default());
    let (mut sums, mut b_values) = ([[zero; COLUMNS]; ROWS], [zero; COLUMNS]);
    let whole = len - len % WideLanes::<T, V>::LANES;
    // SAFETY: every run ends at `len` or before.
    unsafe {
        let mut k = 0;
        while k < whole {
            for (values, b) in b_values.iter_mut().zip(b) {
                // With one row the CPU's prefetcher keeps up alone, and prefetches cost 3%.
                if ROWS > 1 {
                    prefetch(b.wrapping_byte_offset(ahead.bytes));
                }
                *values = T::load::<V>(std::slice::from_raw_parts(
                    b.add(k),
                    WideLanes::<T, V>::LANES,
                ));
            }
            ahead.bytes += ahead.step;
            accumulate(&mut sums, a, k, WideLanes::<T, V>::LANES, &b_values);
            k += WideLanes::<T, V>::LANES;
        }
        if whole < len {
            for (values, b) in b_values.iter_mut().zip(b) {
                let rest = std::slice::from_raw_parts(b.add(k), len - k);
                let is_native = size_of::<T>() == size_of::<T::Wide>();
                *values = if is_native {
                    T::load::<V>(rest)
                } else {
                    Lanes::load(&padded(rest))
                };
            }
            accumulate(&mut sums, a, k, len - k, &b_values);
        }
    }
    let mut totals = [[T::Wide::default(); COLUMNS]; ROWS];
    for (total, sum) in totals
        .as_flattened_mut()
        .iter_mut()
        .zip(sums.as_flattened())
    {
        *total = sum.sum();
    }
    totals
}

#[inline(never)]
fn padded<T: Widen>(values: &[T]) -> [T::Wide; MAX_LANES] {
    std::array::from_fn(|lane| {
        values
            .get(lane)
            .map_or(T::Wide::default(), |value| value.widened())
    })
}

/// # Safety
/// Each of `a` is valid for `k + len` elements.
#[inline(always)]
unsafe fn accumulate<V: Lanes, const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [[V; COLUMNS]; ROWS],
    a: [*const V::Element; ROWS],
    k: usize,
    len: usize,
    b: &[V; COLUMNS],
) {
    for (sums, a) in sums.iter_mut().zip(a) {
        // SAFETY: the caller vouches for these elements.
        let a = V::load(unsafe { std::slice::from_raw_parts(a.add(k), len) });
        for (sum, &b) in sums.iter_mut().zip(b) {
            *sum = a.quick_mul_add(b, *sum);
        }
    }
}
