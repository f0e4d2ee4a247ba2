//! A few rows times a transposed B: dot products, straight from where B lies.

use compute_core::{DType, Result, bf16, f16};

use super::blocked::even_step;
use super::matrix::Matrix;
use super::pack::{pack, padded_stride};
use super::product::Product;
use crate::convert::Widen;
use crate::scratch::Scratch;
use crate::simd::{Isa, Register, Vector, prefetch, vectorize};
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

pub(super) fn suits(product: &Product) -> bool {
    let Product { a, b, .. } = product;
    let transposed = b.row_stride == 1 && (b.column_stride != 1 || b.columns == 1);
    transposed && a.rows <= MAX_HEIGHT && b.rows >= 32
}

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others are f32, f16 or bf16.
pub(super) unsafe fn multiply(isa: Isa, product: &Product) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let run = RUN * vectorize!(isa, V => V::LANES);
    let depth = even_step(b.rows, run.min(A_ELEMENTS / a.rows));
    let stride = padded_stride(depth);
    let mut a_rows = Scratch::new(a.rows * stride)?;
    for k in pieces(b.rows, depth) {
        // SAFETY: the block is part of A.
        unsafe { pack(isa, &a.block(0..a.rows, k.clone()), stride, &mut a_rows) };
        let dots = Dots {
            a: Matrix::over(&mut a_rows, a.rows, k.len(), stride),
            b: b.block(k.clone(), 0..b.columns).transposed(),
            c: *c,
            alpha: product.alpha as f32,
            beta: if k.start == 0 {
                product.beta as f32
            } else {
                1.0
            },
        };
        // SAFETY: A is native now, and the rest is the caller's promise.
        unsafe {
            match b.dtype {
                DType::F16 => dots.run::<f16>(isa),
                DType::BF16 => dots.run::<bf16>(isa),
                _ => dots.run::<f32>(isa),
            }
        }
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
    alpha: f32,
    beta: f32,
}

impl Dots {
    unsafe fn run<T: Widen>(&self, isa: Isa) {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match self.c.rows.div_ceil(self.c.rows.div_ceil(MAX_ROWS)) {
                1 => vectorize!(isa, V => self.sweep::<V, T, 1, 6>()),
                2 => vectorize!(isa, V => self.sweep::<V, T, 2, 4>()),
                3 => vectorize!(isa, V => self.sweep::<V, T, 3, 3>()),
                _ => vectorize!(isa, V => self.sweep::<V, T, MAX_ROWS, 3>()),
            }
        }
    }

    #[inline(always)]
    unsafe fn sweep<V: Register, T: Widen, const ROWS: usize, const COLUMNS: usize>(&self) {
        let c = &self.c;
        let passes = c.rows.div_ceil(ROWS) as isize;
        let vector_bytes = (V::LANES * size_of::<T>()) as isize;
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
                let a: [*const f32; ROWS] = row_starts(&self.a, rows.start);
                // SAFETY: these are rows of A and B.
                let sums = unsafe { tile::<V, T, ROWS, COLUMNS>(a, b, self.a.columns, &mut ahead) };
                for (row, sums) in rows.zip(sums) {
                    for (column, sum) in columns.clone().zip(sums) {
                        // SAFETY: the element is part of C.
                        let c = unsafe { &mut *c.at(row, column).cast::<f32>() };
                        *c = self.alpha * sum
                            + if self.beta == 0.0 {
                                -0.0
                            } else {
                                self.beta * *c
                            };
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
    a: [*const f32; ROWS],
    b: [*const T; COLUMNS],
    len: usize,
    ahead: &mut Ahead,
) -> [[f32; COLUMNS]; ROWS] {
    let mut sums = [[V::splat(0.0); COLUMNS]; ROWS];
    let mut b_values = [V::splat(0.0); COLUMNS];
    let whole = len - len % V::LANES;
    // SAFETY: every run ends at `len` or before.
    unsafe {
        let mut k = 0;
        while k < whole {
            for (values, b) in b_values.iter_mut().zip(b) {
                // With one row the CPU's prefetcher keeps up alone, and prefetches cost 3%.
                if ROWS > 1 {
                    prefetch(b.wrapping_byte_offset(ahead.bytes));
                }
                *values = T::load::<V>(std::slice::from_raw_parts(b.add(k), V::LANES));
            }
            ahead.bytes += ahead.step;
            accumulate(&mut sums, a, k, V::LANES, &b_values);
            k += V::LANES;
        }
        if whole < len {
            for (values, b) in b_values.iter_mut().zip(b) {
                *values = V::load(&padded(std::slice::from_raw_parts(b.add(k), len - k)));
            }
            accumulate(&mut sums, a, k, len - k, &b_values);
        }
    }
    let mut totals = [[0.0; COLUMNS]; ROWS];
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
fn padded<T: Widen>(values: &[T]) -> [f32; MAX_LANES] {
    std::array::from_fn(|lane| values.get(lane).map_or(0.0, |value| value.to_f32()))
}

/// # Safety
/// Each of `a` is valid for `k + len` elements.
#[inline(always)]
unsafe fn accumulate<V: Register, const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [[V; COLUMNS]; ROWS],
    a: [*const f32; ROWS],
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
