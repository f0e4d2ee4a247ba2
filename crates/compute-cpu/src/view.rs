//! The operands of a call, cut into lines.

use std::ops::Range;

use compute_core::op::Operand;
use compute_core::{DType, Error, Layout, Result};

use crate::line::{Line, LineMut};
use crate::memory::Memory;
use crate::walk;

pub(crate) type Call<'a> = compute_core::Call<'a, Memory>;

/// A tensor that may be read for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    start: *mut u8,
    dtype: DType,
    layout: &'a Layout,
}

// SAFETY: it stands for a shared slice. Writes through an `Output` are `unsafe`.
unsafe impl Sync for Input<'_> {}

/// A tensor that only this call may use, and whose elements are distinct.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a>(Input<'a>);

/// Core has checked that each operand lies inside its storage, and holds that storage's lock for
/// as long as the call lives.
pub(crate) trait Operands<'a> {
    fn view(&self, operand: &'a Operand) -> Result<Input<'a>>;
    fn view_mut(&mut self, operand: &'a Operand) -> Result<Output<'a>>;
}

impl<'a> Operands<'a> for Call<'a> {
    fn view(&self, operand: &'a Operand) -> Result<Input<'a>> {
        Input::aligned(self.input(operand).start().cast_mut(), operand)
    }

    fn view_mut(&mut self, operand: &'a Operand) -> Result<Output<'a>> {
        Input::aligned(self.output(operand).start_mut()?, operand).map(Output)
    }
}

/// Whether [`Line::read`] and [`LineMut::write`] need scratch for the rows of `operand`.
pub(crate) fn rows_are_copied(operand: &Operand) -> bool {
    operand.dtype().is_half() || walk::axis_from_end(operand.layout(), 0).1 != 1
}

impl<'a> Input<'a> {
    fn aligned(start: *mut u8, operand: &'a Operand) -> Result<Self> {
        let dtype = operand.dtype();
        if start.addr() & (dtype.size() - 1) != 0 {
            let name = operand.name();
            let detail = format!("`{name}` is at {start:p}, which is not aligned for {dtype}");
            return Err(Error::InvalidArgument {
                op: "borrow_memory",
                detail,
            });
        }
        Ok(Self {
            start,
            dtype,
            layout: operand.layout(),
        })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn layout(&self) -> &'a Layout {
        self.layout
    }

    /// The address of the element at `position` in the buffer.
    #[inline]
    pub fn address(&self, position: usize) -> *mut u8 {
        self.start.wrapping_add(position * self.dtype.size())
    }

    /// # Safety
    /// `layout` addresses only elements that this tensor's does.
    pub unsafe fn with_layout(self, layout: &'a Layout) -> Self {
        Self { layout, ..self }
    }

    /// The lines along the last axis, in row-major order.
    pub fn rows(self, rows: Range<usize>) -> impl Iterator<Item = Line<'a>> {
        self.spans(rows, 1)
    }

    /// Like [`Input::rows`], with [`walk::span_rows`] rows joined in each line.
    pub fn spans(self, rows: Range<usize>, span_rows: usize) -> impl Iterator<Item = Line<'a>> {
        let (_, stride) = walk::axis_from_end(self.layout, 0);
        walk::spans(self.layout, rows, span_rows).map(move |(position, len)| {
            // SAFETY: these are elements of the layout.
            unsafe { Line::new(self.address(position), self.dtype, len, stride) }
        })
    }

    /// Row `index` of a matrix.
    pub fn row(&self, index: usize) -> Line<'a> {
        self.row_at([index])
    }

    /// The row with these indices along the other axes.
    #[inline]
    pub fn row_at<const N: usize>(&self, place: [usize; N]) -> Line<'a> {
        let (first, len, stride) = self.locate_row(place);
        // SAFETY: these are elements of the layout.
        unsafe { Line::new(first, self.dtype, len, stride) }
    }

    #[inline]
    fn locate_row<const N: usize>(&self, place: [usize; N]) -> (*mut u8, usize, isize) {
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        assert!(shape.len() == N + 1);
        let mut position = self.layout.offset();
        for (axis, index) in place.into_iter().enumerate() {
            assert!(index < shape[axis]);
            position = position.wrapping_add_signed(index as isize * strides[axis]);
        }
        (self.address(position), shape[N], strides[N])
    }

    /// The only row of a vector.
    pub fn line(&self) -> Line<'a> {
        assert_eq!(self.layout.rank(), 1);
        let (len, stride) = (self.layout.shape()[0], self.layout.strides()[0]);
        // SAFETY: these are the elements of the layout.
        unsafe { Line::new(self.address(self.layout.offset()), self.dtype, len, stride) }
    }
}

impl<'a> Output<'a> {
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    pub fn layout(&self) -> &'a Layout {
        self.0.layout
    }

    /// The address of the element at `position` in the buffer.
    #[inline]
    pub fn address(&self, position: usize) -> *mut u8 {
        self.0.address(position)
    }

    /// # Safety
    /// `layout` addresses only elements that this tensor's does, and each only once.
    pub unsafe fn with_layout(self, layout: &'a Layout) -> Self {
        Self(Input { layout, ..self.0 })
    }

    /// # Safety
    /// No element is read through it while another thread writes that element.
    pub unsafe fn as_input(self) -> Input<'a> {
        self.0
    }

    /// As [`Input::spans`].
    ///
    /// # Safety
    /// Nothing else uses these rows while the lines live.
    pub unsafe fn spans(
        self,
        rows: Range<usize>,
        span_rows: usize,
    ) -> impl Iterator<Item = LineMut<'a>> {
        let (_, stride) = walk::axis_from_end(self.0.layout, 0);
        walk::spans(self.0.layout, rows, span_rows).map(move |(position, len)| {
            // SAFETY: these are elements of the layout, and the caller has them to itself.
            unsafe { LineMut::new(self.address(position), self.0.dtype, len, stride) }
        })
    }

    /// Row `index` of a matrix.
    ///
    /// # Safety
    /// Nothing else uses that row while the line lives.
    pub unsafe fn row(&self, index: usize) -> LineMut<'a> {
        // SAFETY: the caller has the row to itself.
        unsafe { self.row_at([index]) }
    }

    /// The row with these indices along the other axes.
    ///
    /// # Safety
    /// Nothing else uses that row while the line lives.
    #[inline]
    pub unsafe fn row_at<const N: usize>(&self, place: [usize; N]) -> LineMut<'a> {
        let (first, len, stride) = self.0.locate_row(place);
        // SAFETY: these are elements of the layout, and the caller has them to itself.
        unsafe { LineMut::new(first, self.0.dtype, len, stride) }
    }
}
