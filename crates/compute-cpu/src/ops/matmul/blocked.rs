//! The general product: B is taken block by block into the L2 cache, and A passes over each block
//! a few rows at a time.

use compute_core::Result;

use super::lookahead::Lookahead;
use super::matrix::Matrix;
use super::pack::pack;
use super::strip::{MAX_ROWS, Panels, Strip, panel_width};
use super::{Product, pieces};
use crate::scratch::Scratch;
use crate::simd::Isa;

/// How a product is cut up. It depends on the whole product alone, never on the thread count.
#[derive(Clone, Copy)]
pub(super) struct Blocking {
    /// Rows of a block of B.
    depth: usize,
    /// Columns of a block of B.
    pub columns: usize,
    /// Whether B is read where it lies.
    streams_b: bool,
}

pub(super) fn knob(name: &str, default: usize) -> usize {
    static KNOBS: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var("KNOBS").is_ok());
    if !*KNOBS {
        return default;
    }
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

impl Blocking {
    /// For the few rows or columns that another kernel leaves.
    pub const EDGE: Self = Self {
        depth: 128,
        columns: 128,
        streams_b: false,
    };

    pub fn choose(isa: Isa, product: &Product) -> Self {
        let Product { a, b, .. } = product;
        let wide = panel_width(isa) > 16;
        let small = b.rows * b.columns <= knob("SMALL", 8192);
        let streams_b = b.is_native() && small;
        let (depth, columns) = if small {
            (256, 4096)
        } else if a.rows <= knob("MID", 192) {
            if b.has_dense_rows() {
                (knob("MKC", 64), knob("MNC", 512))
            } else {
                (knob("TKC", 512), knob("TNC", 64))
            }
        } else {
            (knob("KC", 256), knob("NC", if wide { 512 } else { 256 }))
        };
        // Blocks of equal depth, so that the last is not too shallow to pay for itself.
        let depth = b
            .rows
            .div_ceil(b.rows.div_ceil(depth))
            .next_multiple_of(depth.min(16))
            .min(b.rows);
        Self {
            depth,
            columns,
            streams_b,
        }
    }
}

/// Rows of A that are packed together where it is transposed: whole cache lines and whole strips.
const TRANSPOSED_ROWS: usize = 48;

/// c = alpha a b + beta c.
///
/// # Safety
/// The matrices are valid, `c` is native and exclusive, and the others are f32, f16 or bf16.
pub(super) unsafe fn multiply(isa: Isa, product: &Product, blocking: Blocking) -> Result<()> {
    let Product { a, b, c, .. } = product;
    let width = panel_width(isa);
    let packed_columns = match blocking.streams_b {
        true => b.columns % width,
        false => b.columns.min(blocking.columns),
    };
    let mut b_panels = Scratch::new(blocking.depth * packed_columns.next_multiple_of(width))?;
    let mut a_rows = Scratch::new(match a.is_native() && knob("COPYA", 0) == 0 {
        true => 0,
        false => a.rows.min(TRANSPOSED_ROWS) * padded_depth(blocking.depth),
    })?;

    let look = knob("LOOK", 192);
    let mut blocks = pieces(b.columns, blocking.columns)
        .flat_map(|columns| pieces(b.rows, blocking.depth).map(move |k| (k, columns.clone())))
        .peekable();
    while let Some((k, mut columns)) = blocks.next() {
        let next_block = blocks
            .peek()
            .cloned()
            .map(|(k, columns)| b.block(k, columns));
        let mut pass = Pass {
            a: a.block(0..a.rows, k.clone()),
            alpha: product.alpha as f32,
            beta: if k.start == 0 {
                product.beta as f32
            } else {
                1.0
            },
            a_rows: &mut a_rows,
            looks_at_a: a.rows > look && look > 0,
            lookahead: next_block
                .filter(|_| a.rows <= look)
                .map_or(Lookahead::IDLE, |block| {
                    let tiles = a.rows.div_ceil(MAX_ROWS) * (columns.len() / width).max(1);
                    Lookahead::new(block, tiles)
                }),
        };

        if blocking.streams_b && columns.len() >= width {
            let whole = columns.start..columns.end - columns.len() % width;
            let first = b.at(k.start, whole.start).cast();
            let panels = Panels {
                first,
                row_stride: b.row_stride,
                panel_stride: width,
            };
            columns.start = whole.end;
            // SAFETY: B is native, and these columns are whole panels of it.
            unsafe { pass.run(isa, panels, c.block(0..c.rows, whole)) };
        }
        if !columns.is_empty() {
            let panel_stride = k.len() * width;
            if !columns.len().is_multiple_of(width) {
                // Stale values would be discarded, but subnormal ones are slow on the way.
                b_panels[columns.len() / width * panel_stride..][..panel_stride].fill(0.0);
            }
            // SAFETY: the block is part of B, and packing it makes whole panels.
            unsafe {
                pack(isa, &b.block(k, columns.clone()), width, &mut b_panels);
                let first = b_panels.as_ptr();
                let panels = Panels {
                    first,
                    row_stride: width as isize,
                    panel_stride,
                };
                pass.run(isa, panels, c.block(0..c.rows, columns));
            }
        }
    }
    Ok(())
}

/// Rows of packed A are a cache line longer than they need be, to fall in different cache sets.
fn padded_depth(depth: usize) -> usize {
    depth.next_multiple_of(16) + 16
}

/// One pass of all rows of A over a block of B.
struct Pass<'a> {
    a: Matrix,
    alpha: f32,
    beta: f32,
    /// Empty if A is read where it lies.
    a_rows: &'a mut [f32],
    lookahead: Lookahead,
    looks_at_a: bool,
}

impl Pass<'_> {
    /// # Safety
    /// As for [`Strip::multiply`], with any number of rows and any layout of A.
    unsafe fn run(&mut self, isa: Isa, b: Panels, c: Matrix) {
        let (depth, alpha, beta) = (self.a.columns, self.alpha, self.beta);
        let panels = (c.columns / panel_width(isa)).max(1);
        // Two strips of 4 rows are faster than one of 6 and one of 2.
        let strip_rows = c.rows.div_ceil(c.rows.div_ceil(MAX_ROWS));
        let group_rows = if self.a.has_dense_rows() {
            strip_rows
        } else {
            TRANSPOSED_ROWS
        };
        for group in pieces(c.rows, group_rows) {
            let mut a = self.a.block(group.clone(), 0..depth);
            if !self.a_rows.is_empty() {
                // SAFETY: these rows are part of A.
                unsafe { pack(isa, &a, padded_depth(depth), self.a_rows) };
                a = Matrix::over(self.a_rows, a.rows, depth, padded_depth(depth));
            }
            if self.looks_at_a {
                let next = self
                    .a
                    .block(group.end..c.rows.min(group.end + group_rows), 0..depth);
                self.lookahead = Lookahead::new(next, panels * a.rows.div_ceil(strip_rows));
            }
            for rows in pieces(a.rows, strip_rows) {
                let c = c.block(
                    group.start + rows.start..group.start + rows.end,
                    0..c.columns,
                );
                let (a, lookahead) = (a.block(rows, 0..depth), &mut self.lookahead);
                // SAFETY: A is native now, and the rest is the caller's promise.
                unsafe {
                    Strip {
                        a,
                        b,
                        c,
                        alpha,
                        beta,
                        lookahead,
                    }
                    .multiply(isa)
                };
            }
        }
    }
}
