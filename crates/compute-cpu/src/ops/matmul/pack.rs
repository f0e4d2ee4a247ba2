//! Copies a block of any layout and float type into the panels that the kernels read.

use super::matrix::Matrix;
use crate::brick::{Axis, copy_box};
use crate::convert::{Widen, with_stored};
use crate::float::Float;
use crate::simd::{Isa, Register, vectorize};
use crate::walk::pieces;

/// Rows that are copied together, and columns that are transposed together.
const GROUP: usize = 8;
/// Rows of a transposed tile: one cache line of each f32 column.
const TILE_ROWS: usize = 16;

/// A stride for packed rows: a cache line longer than they need, so they fall in different sets.
pub(super) fn padded_stride(columns: usize) -> usize {
    columns.next_multiple_of(16) + 16
}

/// Cuts `block` into row-major panels of `width` columns, and lays them one after another in
/// `panels`. Elements past the last column are left as they are.
///
/// # Safety
/// `block` is valid for reads, and its type computes in `T`.
pub(super) unsafe fn pack<T: Float>(isa: Isa, block: &Matrix, width: usize, panels: &mut [T]) {
    assert!(block.rows * block.columns.next_multiple_of(width) <= panels.len());
    // SAFETY: the caller vouches for the block, and the panels were checked to hold it.
    unsafe { pack_at(isa, block, width, panels.as_mut_ptr().cast()) }
}

/// # Safety
/// `block` is valid for reads, and the panels hold it. The same goes for the rest of this file.
unsafe fn pack_at(isa: Isa, block: &Matrix, width: usize, first: *mut u8) {
    let is_transposed = block.row_stride == 1 && block.rows >= TILE_ROWS && block.dtype.size() <= 4;
    let (rows, mut columns) = (block.rows, 0);
    // SAFETY: the caller's promise is passed on.
    with_stored!(block.dtype, T => unsafe {
        let panels = Panels { first: first.cast(), width, rows };
        if block.column_stride == 1 {
            return vectorize!(isa, V => copy_rows::<V, T>(block, panels));
        }
        if is_transposed && width.is_multiple_of(GROUP) {
            columns = block.columns / GROUP * GROUP;
            vectorize!(isa, V => for column in (0..columns).step_by(GROUP) {
                transpose_columns::<V, T>(block, column, panels);
            });
        }
        for panel in pieces(block.columns, width).filter(|panel| panel.end > columns) {
            let left = panel.start.max(columns);
            copy_any::<T>(isa, &block.block(0..rows, left..panel.end), panels.at(0, left), width);
        }
    })
}

#[derive(Clone, Copy)]
struct Panels<T> {
    first: *mut T,
    width: usize,
    rows: usize,
}

impl<T> Panels<T> {
    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *mut T {
        let within = column % self.width;
        self.first
            .wrapping_add((column - within) * self.rows + row * self.width + within)
    }
}

#[inline(always)]
unsafe fn copy_rows<V: Register, T: Widen>(block: &Matrix, panels: Panels<T::Wide>) {
    for top in (0..block.rows).step_by(GROUP) {
        let rows = GROUP.min(block.rows - top);
        let corner = block.at(top, 0).cast::<T>();
        let mut left = 0;
        while left < block.columns {
            let len = panels.width.min(block.columns - left);
            // SAFETY: each run is part of one dense row of the block, and of one row of a panel.
            unsafe {
                let mut from = corner.add(left);
                let mut to = panels.first.add(left * panels.rows + top * panels.width);
                for _ in 0..rows {
                    let run = std::slice::from_raw_parts(from, len);
                    T::widen::<V>(run, std::slice::from_raw_parts_mut(to, len));
                    from = from.wrapping_offset(block.row_stride);
                    to = to.wrapping_add(panels.width);
                }
            }
            left += len;
        }
    }
}

/// Transposes `GROUP` dense columns of `TILE_ROWS` rows or more.
#[inline(always)]
unsafe fn transpose_columns<V: Register, T: Widen>(
    block: &Matrix,
    left: usize,
    panels: Panels<T::Wide>,
) {
    if size_of::<T::Wide>() != size_of::<f32>() {
        unreachable!("f64 takes `copy_any`");
    }
    let (source, target) = (
        block.at(0, left).cast::<T>(),
        panels.at(0, left).cast::<f32>(),
    );
    let mut widened = [[T::Wide::default(); TILE_ROWS]; GROUP];
    for top in (0..block.rows).step_by(TILE_ROWS) {
        // The last tile overlaps the one before it.
        let top = top.min(block.rows - TILE_ROWS);
        // SAFETY: the tile is inside the block, and inside one panel as `GROUP` divides its width.
        unsafe {
            let (from, stride) = if size_of::<T>() == size_of::<f32>() {
                (
                    source.add(top).cast::<f32>().cast_const(),
                    block.column_stride,
                )
            } else {
                for (column, to) in (0..).zip(&mut widened) {
                    let from = source.add(top).offset(column * block.column_stride);
                    T::widen::<V>(std::slice::from_raw_parts(from, TILE_ROWS), to);
                }
                (widened.as_flattened().as_ptr().cast(), TILE_ROWS as isize)
            };
            for half in [0, TILE_ROWS / 2] {
                let to = target.add((top + half) * panels.width);
                V::transpose_8x8(from.add(half), stride, to, panels.width as isize);
            }
        }
    }
}

/// Copies a block to rows that are `stride` apart.
unsafe fn copy_any<T: Widen>(isa: Isa, block: &Matrix, to: *mut T::Wide, stride: usize) {
    let down = Axis {
        len: block.rows,
        from: block.row_stride,
        to: stride as isize,
    };
    let across = Axis {
        len: block.columns,
        from: block.column_stride,
        to: 1,
    };
    if !block.dtype.is_half() {
        // SAFETY: the caller's promise is passed on.
        return unsafe { copy_box(isa, block.dtype, block.first, to.cast(), &[down, across]) };
    }
    let [outer, inner] = if down.len >= TILE_ROWS {
        [across, down]
    } else {
        [down, across]
    };
    for line in 0..outer.len as isize {
        for index in 0..inner.len as isize {
            // SAFETY: the element is inside the block and its panel.
            unsafe {
                let from = block
                    .first
                    .cast::<T>()
                    .offset(line * outer.from + index * inner.from);
                *to.offset(line * outer.to + index * inner.to) = (*from).widened();
            }
        }
    }
}
