//! The general product: B is packed block by block into the L2 cache, and A passes over each block
//! a few rows at a time.

use compute_core::Result;

use super::matrix::Matrix;
use super::pack::{pack, padded_stride};
use super::product::Product;
use super::strip::{MAX_ROWS, Panels, Strip, panel_width};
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
        let skips_packing = b.is_native() && b.rows * b.columns <= 8192;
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
            columns,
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
/// The matrices are valid, `c` is native and exclusive, and the others are f32, f16 or bf16.
pub(super) unsafe fn multiply(isa: Isa, product: &Product, blocking: Blocking) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let width = panel_width(isa);
    let packed_columns = match blocking.skips_packing {
        true => b.columns % width,
        false => b.columns.min(blocking.columns),
    };
    let mut b_panels = Scratch::new(blocking.depth * packed_columns.next_multiple_of(width))?;
    let packed_rows = if a.is_native() {
        0
    } else {
        a.rows.min(TRANSPOSED_ROWS)
    };
    let mut a_rows = Scratch::new(packed_rows * padded_stride(blocking.depth))?;

    for columns in pieces(b.columns, blocking.columns) {
        let unpacked = if blocking.skips_packing {
            columns.len() / width * width
        } else {
            0
        };
        let (direct, packed) = (
            columns.start..columns.start + unpacked,
            columns.start + unpacked..columns.end,
        );
        for k in pieces(b.rows, blocking.depth) {
            let mut pass = Pass {
                a: a.block(0..a.rows, k.clone()),
                alpha: product.alpha as f32,
                beta: if k.start == 0 {
                    product.beta as f32
                } else {
                    1.0
                },
                a_rows: &mut a_rows,
            };
            if !direct.is_empty() {
                let first = b.at(k.start, direct.start).cast();
                let panels = Panels {
                    first,
                    row_stride: b.row_stride,
                    panel_stride: width,
                };
                // SAFETY: B is native, and these columns are whole panels of it.
                unsafe { pass.run(isa, panels, c.block(0..c.rows, direct.clone())) };
            }
            if !packed.is_empty() {
                let panel_stride = k.len() * width;
                if !packed.len().is_multiple_of(width) {
                    // Stale values would be discarded, but subnormal ones are slow on the way.
                    b_panels[packed.len() / width * panel_stride..][..panel_stride].fill(0.0);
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
                    pass.run(isa, panels, c.block(0..c.rows, packed.clone()));
                }
            }
        }
    }
    Ok(())
}

/// One pass of all rows of A over a block of B.
struct Pass<'a> {
    a: Matrix,
    alpha: f32,
    beta: f32,
    /// Empty if A is read where it lies.
    a_rows: &'a mut [f32],
}

impl Pass<'_> {
    /// # Safety
    /// As for [`Strip::multiply`], with any number of rows and any layout of A.
    unsafe fn run(&mut self, isa: Isa, b: Panels, c: Matrix) {
        let (depth, alpha, beta) = (self.a.columns, self.alpha, self.beta);
        // Two strips of 4 rows are faster than one of 6 and one of 2.
        let strip_rows = c.rows.div_ceil(c.rows.div_ceil(MAX_ROWS));
        let group_rows = if self.a.has_dense_rows() {
            strip_rows
        } else {
            TRANSPOSED_ROWS
        };
        for group in pieces(c.rows, group_rows) {
            let (mut a, c) = (
                self.a.block(group.clone(), 0..depth),
                c.block(group, 0..c.columns),
            );
            if !self.a_rows.is_empty() {
                // SAFETY: these rows are part of A.
                unsafe { pack(isa, &a, padded_stride(depth), self.a_rows) };
                a = Matrix::over(self.a_rows, a.rows, depth, padded_stride(depth));
            }
            for rows in pieces(a.rows, strip_rows) {
                let (a, c) = (a.block(rows.clone(), 0..depth), c.block(rows, 0..c.columns));
                // SAFETY: A is native now, and the rest is the caller's promise.
                unsafe {
                    Strip {
                        a,
                        b,
                        c,
                        alpha,
                        beta,
                    }
                    .multiply(isa)
                };
            }
        }
    }
}
