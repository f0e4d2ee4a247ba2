//! A few rows times a transposed B: dot products, straight from where B lies.

use compute_core::Result;

use super::blocked::knob;
use super::matrix::Matrix;
use super::pack::pack;
use super::{Product, pieces};
use crate::scratch::Scratch;
use crate::simd::{Isa, Vector, each_vector, prefetch, vectorize};

/// The tile: 12 sums, 3 vectors of B and one of A fill the 16 registers of AVX2.
const MAX_ROWS: usize = 4;
const COLUMNS: usize = 3;

pub(super) fn suits(product: &Product) -> bool {
    let Product { a, b, .. } = product;
    let transposed = b.row_stride == 1 && (b.column_stride != 1 || b.columns == 1);
    transposed && a.rows <= knob("DOTS", 20) && b.rows >= 32
}

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others are f32, f16 or bf16.
pub(super) unsafe fn multiply(isa: Isa, product: &Product) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let most = (knob("DA", 8192) / a.rows).clamp(knob("DMIN", 512), 4096);
    let depth = b.rows.div_ceil(b.rows.div_ceil(most)).next_multiple_of(16);
    let stride = depth + 16;
    let mut a_rows = Scratch::new(a.rows * stride)?;
    let b = b.transposed();
    let mut b_rows = Scratch::new(if b.is_native() { 0 } else { COLUMNS * stride })?;
    let tile_rows = a.rows.div_ceil(a.rows.div_ceil(MAX_ROWS));
    let passes = a.rows.div_ceil(tile_rows);

    for k in pieces(a.columns, depth) {
        // SAFETY: the block is part of A.
        unsafe { pack(isa, &a.block(0..a.rows, k.clone()), stride, &mut a_rows) };
        let a = Matrix::over(&mut a_rows, a.rows, k.len(), stride);
        let beta = if k.start == 0 {
            product.beta as f32
        } else {
            1.0
        };
        for columns in pieces(c.columns, COLUMNS) {
            let size = b.dtype.size();
            let mut ahead = Ahead {
                first: b.at(columns.end, k.start),
                stride: b.row_stride * size as isize,
                bytes_per_element: size as f32 / passes as f32,
            };
            let mut b = b.block(columns.clone(), k.clone());
            if !b_rows.is_empty() {
                // SAFETY: the block is part of B.
                unsafe { pack(isa, &b, stride, &mut b_rows) };
                b = Matrix::over(&mut b_rows, b.rows, b.columns, stride);
            }
            for rows in pieces(c.rows, tile_rows) {
                let c = c.block(rows.clone(), columns.clone());
                let a = a.block(rows, 0..k.len());
                // SAFETY: A and B are native now, and C is exclusive.
                unsafe {
                    let sums = match a.rows {
                        1 => vectorize!(isa, V => tile::<V, 1>(&a, &b, &mut ahead)),
                        2 => vectorize!(isa, V => tile::<V, 2>(&a, &b, &mut ahead)),
                        3 => vectorize!(isa, V => tile::<V, 3>(&a, &b, &mut ahead)),
                        _ => vectorize!(isa, V => tile::<V, MAX_ROWS>(&a, &b, &mut ahead)),
                    };
                    add_to(&c, &sums, product.alpha as f32, beta);
                }
            }
        }
    }
    Ok(())
}

/// The columns of B that come next. The passes over this tile's columns share their prefetching.
struct Ahead {
    first: *const u8,
    stride: isize,
    bytes_per_element: f32,
}

type Sums = [[f32; COLUMNS]; MAX_ROWS];

/// The products of each row of `a` with each row of `b`, which are both native.
#[inline(always)]
unsafe fn tile<V: Vector, const ROWS: usize>(a: &Matrix, b: &Matrix, ahead: &mut Ahead) -> Sums {
    let a_rows: [*const f32; ROWS] = std::array::from_fn(|row| a.at(row, 0).cast_const().cast());
    // A tile at the edge repeats its last column.
    let b_rows: [*const f32; COLUMNS] =
        std::array::from_fn(|row| b.at(row.min(b.rows - 1), 0).cast_const().cast());
    let advance = (ahead.bytes_per_element * V::LANES as f32).ceil() as usize;
    let (mut next, next_stride) = (ahead.first, ahead.stride);

    let mut sums = [[V::splat(0.0); COLUMNS]; ROWS];
    each_vector::<V>(
        a.columns,
        #[inline(always)]
        |k| {
            let mut b = [V::splat(0.0); COLUMNS];
            for (column, b) in b.iter_mut().enumerate() {
                prefetch(next.wrapping_offset(column as isize * next_stride));
                // SAFETY: `k` is within the rows of B.
                *b = V::load(unsafe { run(b_rows[column], k.start, k.end) });
            }
            next = next.wrapping_add(advance);
            for (sums, a) in sums.iter_mut().zip(a_rows) {
                // SAFETY: `k` is within the rows of A.
                let a = V::load(unsafe { run(a, k.start, k.end) });
                for (sum, b) in sums.iter_mut().zip(b) {
                    *sum = a.quick_mul_add(b, *sum);
                }
            }
        },
    );
    ahead.first = next;

    let mut totals = Sums::default();
    for (totals, sums) in totals.iter_mut().zip(sums) {
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.sum();
        }
    }
    totals
}

#[inline(always)]
unsafe fn run<'a>(row: *const f32, start: usize, end: usize) -> &'a [f32] {
    // SAFETY: the caller vouches for these elements.
    unsafe { std::slice::from_raw_parts(row.add(start), end - start) }
}

unsafe fn add_to(c: &Matrix, sums: &Sums, alpha: f32, beta: f32) {
    for (row, sums) in sums.iter().enumerate().take(c.rows) {
        for (column, sum) in sums.iter().enumerate().take(c.columns) {
            // SAFETY: the element is part of C, which is native and exclusive.
            let c = unsafe { &mut *c.at(row, column).cast::<f32>() };
            *c = if beta == 0.0 {
                alpha * sum
            } else {
                alpha * sum + beta * *c
            };
        }
    }
}
