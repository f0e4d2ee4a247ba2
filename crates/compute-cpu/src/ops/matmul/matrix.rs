//! A strided matrix of floats.

use std::ops::Range;

use compute_core::{DType, Element, Layout};

use crate::line::Line;
use crate::walk::axis_from_end;

/// The address and layout of a matrix. It promises nothing by itself: the functions that touch
/// its elements are `unsafe`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Matrix {
    pub first: *mut u8,
    pub dtype: DType,
    pub rows: usize,
    pub columns: usize,
    pub row_stride: isize,
    pub column_stride: isize,
}

// SAFETY: it is only an address; whoever dereferences it answers for data races.
unsafe impl Sync for Matrix {}

impl Matrix {
    /// A matrix at `first`, laid out like the last two axes of `layout`.
    #[inline]
    pub fn last_axes(first: *mut u8, dtype: DType, layout: &Layout) -> Self {
        let ((rows, row_stride), (columns, column_stride)) =
            (axis_from_end(layout, 1), axis_from_end(layout, 0));
        Self {
            first,
            dtype,
            rows,
            columns,
            row_stride,
            column_stride,
        }
    }

    /// A row-major matrix in `memory`.
    pub fn over<T: Element>(
        memory: &mut [T],
        rows: usize,
        columns: usize,
        row_stride: usize,
    ) -> Self {
        assert!(columns <= row_stride && rows * row_stride <= memory.len());
        Self {
            first: memory.as_mut_ptr().cast(),
            dtype: T::DTYPE,
            rows,
            columns,
            row_stride: row_stride as isize,
            column_stride: 1,
        }
    }

    #[inline]
    pub fn at(&self, row: usize, column: usize) -> *mut u8 {
        let offset = row as isize * self.row_stride + column as isize * self.column_stride;
        self.first
            .wrapping_offset(offset * self.dtype.size() as isize)
    }

    /// # Safety
    /// The row is valid, and is not written while the line is in use.
    #[inline]
    pub unsafe fn row<'a>(&self, row: usize) -> Line<'a> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            Line::new(
                self.at(row, 0),
                self.dtype,
                self.columns,
                self.column_stride,
            )
        }
    }

    #[inline]
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        debug_assert!(rows.end <= self.rows && columns.end <= self.columns);
        Self {
            first: self.at(rows.start, columns.start),
            rows: rows.len(),
            columns: columns.len(),
            ..*self
        }
    }

    #[inline]
    pub fn transposed(&self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..*self
        }
    }

    #[inline]
    pub fn has_dense_rows(&self) -> bool {
        self.column_stride == 1 || self.columns == 1
    }

    #[inline]
    pub fn has_dense_columns(&self) -> bool {
        self.row_stride == 1 || self.rows == 1
    }

    /// Whether the kernels can use it where it lies.
    #[inline]
    pub fn is_native(&self) -> bool {
        !self.dtype.is_half() && self.has_dense_rows()
    }
}
