//! Copies a block of any layout and float type into the f32 panels that the kernels read.

use compute_core::DType;
use half::{bf16, f16};

use super::matrix::Matrix;
use crate::convert::Widen;
use crate::simd::{Isa, Register, vectorize};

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
/// `block` is valid for reads, and its type is f32, f16 or bf16.
pub(super) unsafe fn pack(isa: Isa, block: &Matrix, width: usize, panels: &mut [f32]) {
    assert!(width.is_multiple_of(GROUP));
    assert!(block.rows * block.columns.next_multiple_of(width) <= panels.len());
    let panels = Panels {
        first: panels.as_mut_ptr(),
        width,
        rows: block.rows,
    };
    // SAFETY: the caller vouches for the block, and the panels were checked to hold it.
    unsafe {
        match block.dtype {
            DType::F16 => vectorize!(isa, V => pack_as::<V, f16>(block, panels)),
            DType::BF16 => vectorize!(isa, V => pack_as::<V, bf16>(block, panels)),
            _ => vectorize!(isa, V => pack_as::<V, f32>(block, panels)),
        }
    }
}

#[derive(Clone, Copy)]
struct Panels {
    first: *mut f32,
    width: usize,
    rows: usize,
}

impl Panels {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut f32 {
        let within = column % self.width;
        self.first
            .wrapping_add((column - within) * self.rows + row * self.width + within)
    }
}

/// # Safety
/// `block` is valid for reads of `T`, and `panels` hold it. The same goes for the next three.
#[inline(always)]
unsafe fn pack_as<V: Register, T: Widen>(block: &Matrix, panels: Panels) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        if block.column_stride == 1 {
            return copy_rows::<V, T>(block, panels);
        }
        let mut columns = 0;
        if block.row_stride == 1 && block.rows >= TILE_ROWS {
            columns = block.columns / GROUP * GROUP;
            for column in (0..columns).step_by(GROUP) {
                transpose_columns::<V, T>(block, column, panels);
            }
        }
        for column in columns..block.columns {
            copy_column::<T>(block, column, panels);
        }
    }
}

#[inline(always)]
unsafe fn copy_rows<V: Register, T: Widen>(block: &Matrix, panels: Panels) {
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
unsafe fn transpose_columns<V: Register, T: Widen>(block: &Matrix, left: usize, panels: Panels) {
    let (source, target) = (block.at(0, left).cast::<T>(), panels.at(0, left));
    let mut widened = [[0.0; TILE_ROWS]; GROUP];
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
                (widened.as_flattened().as_ptr(), TILE_ROWS as isize)
            };
            for half in [0, TILE_ROWS / 2] {
                let to = target.add((top + half) * panels.width);
                V::transpose_8x8(from.add(half), stride, to, panels.width as isize);
            }
        }
    }
}

#[inline(always)]
unsafe fn copy_column<T: Widen>(block: &Matrix, column: usize, panels: Panels) {
    let (from, to) = (block.at(0, column).cast::<T>(), panels.at(0, column));
    for row in 0..block.rows {
        // SAFETY: the element is inside the block and its panel.
        unsafe {
            *to.add(row * panels.width) = (*from.offset(row as isize * block.row_stride)).to_f32();
        }
    }
}
