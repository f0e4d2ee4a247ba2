//! The general product: B is packed block by block into the L2 cache, and A passes over each block
//! a few rows at a time.

use std::ops::Range;

use compute_core::Result;

use super::matrix::Matrix;
use super::pack::{pack, padded_stride};
use super::product::Product;
use super::strip::{MAX_ROWS, Panels, Strip, panel_width};
use crate::float::Float;
use crate::scratch::Scratch;
use crate::simd::{Isa, SimdLevel};
use crate::walk::pieces;

/// Rows of A that are packed together where it is transposed: whole cache lines and whole strips.
const TRANSPOSED_ROWS: usize = 48;

/// How a product is cut up.
#[derive(Clone, Copy)]
pub(super) struct Blocking {
    /// Rows of a block of B.
    depth: usize,
    /// Columns of a block of B.
    columns: usize,
    /// Whether B is read where it lies.
    skips_packing: bool,
}

impl Blocking {
    /// For the few rows or columns that another kernel leaves.
    pub const EDGE: Self = Self {
        depth: 128,
        columns: 128,
        skips_packing: false,
    };

    pub fn choose(isa: Isa, product: &Product) -> Self {
        let Product { a, b, .. } = product;
        // A B that fits the L1 cache gains nothing by being packed.
        let skips_packing = b.is_native() && b.rows * b.columns * b.dtype.size() <= 32 << 10;
        // Measured on Zen 3 and Sapphire Rapids, where neighbouring sizes are within 4%. Blocks
        // take 256 KiB, or 768 KiB with AVX-512, whose CPUs have an L2 cache of 1 MiB or more.
        let (most_depth, columns) = if !b.has_dense_rows() && a.rows <= 192 {
            // Packing counts here, and is faster on longer runs of memory.
            (512, 128)
        } else if isa.level() == SimdLevel::Avx512 {
            (384, 512)
        } else {
            (256, 256)
        };
        Self {
            depth: even_step(b.rows, most_depth),
            columns: columns * size_of::<f32>() / b.dtype.size().max(size_of::<f32>()),
            skips_packing,
        }
    }
}

/// About the least step that covers `len` as quickly as `most` does, so that the last piece is not
/// too short to pay for itself. It is whole cache lines of f32.
pub(super) fn even_step(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most)).next_multiple_of(16)
}

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others compute in `T`.
pub(super) unsafe fn multiply<T: Float>(
    isa: Isa,
    product: &Product,
    blocking: Blocking,
) -> Result<()> {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        if product.is_symmetric() {
            multiply_blocks::<T>(isa, product, blocking, true)?;
            if mirror::<T>(&product.c) {
                return Ok(());
            }
        }
        multiply_blocks::<T>(isa, product, blocking, false)
    }
}

/// Copies what is above the diagonal below it, and says whether that gave the bits that computing
/// it would. It may not for a NaN, whose sign depends on the order of the factors.
///
/// # Safety
/// `c` is square, exclusive, and of `T`.
unsafe fn mirror<T: Float>(c: &Matrix) -> bool {
    let mut has_nan = false;
    for row in 1..c.rows {
        for column in 0..row {
            // SAFETY: both are elements of C.
            unsafe {
                let above = *c.at(column, row).cast::<T>();
                *c.at(row, column).cast::<T>() = above;
                has_nan |= above.is_nan();
            }
        }
    }
    !has_nan
}

/// # Safety
/// As for [`multiply`].
unsafe fn multiply_blocks<T: Float>(
    isa: Isa,
    product: &Product,
    blocking: Blocking,
    is_symmetric: bool,
) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let width = panel_width(isa) * size_of::<f32>() / size_of::<T>();
    // For few rows, a narrow B is read where it lies. A panel then reaches on into the next row.
    let is_compact =
        b.is_native() && b.row_stride == b.columns as isize && b.columns < 64 && a.rows <= 24;
    let packed_columns = match blocking.skips_packing {
        true => b.columns % width,
        false => b.columns.min(blocking.columns),
    };
    let mut b_panels = Scratch::<T>::new(blocking.depth * packed_columns.next_multiple_of(width))?;
    let packed_rows = if a.is_native() {
        0
    } else {
        a.rows.min(TRANSPOSED_ROWS)
    };
    let mut a_rows = Scratch::new(packed_rows * padded_stride(blocking.depth))?;

    for columns in pieces(b.columns, blocking.columns) {
        for k in pieces(b.rows, blocking.depth) {
            let unpacked = if is_compact && (b.rows - k.end) * b.columns >= width {
                columns.len()
            } else if blocking.skips_packing {
                columns.len() / width * width
            } else {
                0
            };
            let (direct, packed) = (
                columns.start..columns.start + unpacked,
                columns.start + unpacked..columns.end,
            );
            let mut pass = Pass {
                a: a.block(0..a.rows, k.clone()),
                alpha: T::from_f64(product.alpha),
                beta: T::from_f64(if k.start == 0 { product.beta } else { 1.0 }),
                a_rows: &mut a_rows,
                width,
                is_symmetric,
            };
            if !direct.is_empty() {
                let first = b.at(k.start, direct.start).cast();
                let panels = Panels {
                    first,
                    row_stride: b.row_stride,
                    panel_stride: width,
                };
                // SAFETY: B is native, and each row of these panels lies inside it.
                unsafe { pass.run(isa, panels, c, direct.clone()) };
            }
            if !packed.is_empty() {
                let panel_stride = k.len() * width;
                if (k.start == 0 || is_compact) && !packed.len().is_multiple_of(width) {
                    // Stale values would be discarded, but subnormal ones are slow on the way.
                    b_panels[packed.len() / width * panel_stride..][..panel_stride]
                        .fill(T::zeroed());
                }
                // SAFETY: the block is part of B, and packing it makes whole panels.
                unsafe {
                    pack(isa, &b.block(k, packed.clone()), width, &mut b_panels);
                    let first = b_panels.as_ptr();
                    let panels = Panels {
                        first,
                        row_stride: width as isize,
                        panel_stride,
                    };
                    pass.run(isa, panels, c, packed.clone());
                }
            }
        }
    }
    Ok(())
}

/// One pass of all rows of A over a block of B.
struct Pass<'a, T> {
    a: Matrix,
    alpha: T,
    beta: T,
    /// Empty if A is read where it lies.
    a_rows: &'a mut [T],
    /// The columns of a panel.
    width: usize,
    /// If so, register tiles below the diagonal are left out.
    is_symmetric: bool,
}

impl<T: Float> Pass<'_, T> {
    /// # Safety
    /// As for [`Strip::multiply`] on these columns of `c`, with any number of rows and any layout of A.
    unsafe fn run(&mut self, isa: Isa, b: Panels<T>, c: &Matrix, columns: Range<usize>) {
        let (depth, alpha, beta) = (self.a.columns, self.alpha, self.beta);
        let height = if self.is_symmetric {
            columns.end
        } else {
            c.rows
        };
        // Two strips of 4 rows are faster than one of 6 and one of 2.
        let strip_rows = height.div_ceil(height.div_ceil(MAX_ROWS));
        let group_rows = if self.a.has_dense_rows() {
            strip_rows
        } else {
            TRANSPOSED_ROWS
        };
        for group in pieces(height, group_rows) {
            let mut a = self.a.block(group.clone(), 0..depth);
            if !self.a_rows.is_empty() {
                // SAFETY: these rows are part of A.
                unsafe { pack(isa, &a, padded_stride(depth), self.a_rows) };
                a = Matrix::over(self.a_rows, a.rows, depth, padded_stride(depth));
            }
            for rows in pieces(a.rows, strip_rows) {
                let top = group.start + rows.start;
                let skipped = match self.is_symmetric {
                    true => top.saturating_sub(columns.start) / self.width,
                    false => 0,
                };
                let strip = Strip {
                    c: c.block(
                        top..top + rows.len(),
                        columns.start + skipped * self.width..columns.end,
                    ),
                    a: a.block(rows, 0..depth),
                    b: Panels {
                        first: b.first.wrapping_add(skipped * b.panel_stride),
                        ..b
                    },
                    alpha,
                    beta,
                };
                // SAFETY: A is native now, and the rest is the caller's promise.
                unsafe { strip.multiply(isa) };
            }
        }
    }
}
