//! Where the rows and matrices of a layout start. Core's iterators find the same positions, but
//! copy their layout to do it, which costs more than a short row does.

use std::ops::Range;

use compute_core::Layout;

/// The size and stride of the axis `back` places before the last; one element if there is none.
#[inline]
pub(crate) fn axis_from_end(layout: &Layout, back: usize) -> (usize, isize) {
    match layout.rank().checked_sub(back + 1) {
        Some(axis) => (layout.shape()[axis], layout.strides()[axis]),
        None => (1, 1),
    }
}

/// How many rows there are if `inner_axes` is 1, or how many matrices if it is 2.
#[inline]
pub(crate) fn count(layout: &Layout, inner_axes: usize) -> usize {
    layout.shape()[..layout.rank().saturating_sub(inner_axes)]
        .iter()
        .product()
}

/// The position of the first element of row or matrix `index`, as [`count`] counts them.
#[inline]
pub(crate) fn start(layout: &Layout, inner_axes: usize, mut index: usize) -> usize {
    let mut position = layout.offset();
    for axis in (0..layout.rank().saturating_sub(inner_axes)).rev() {
        let (size, stride) = (layout.shape()[axis], layout.strides()[axis]);
        let along;
        (index, along) = if index < size {
            (0, index)
        } else {
            (index / size, index % size)
        };
        position = position.wrapping_add_signed(along as isize * stride);
    }
    position
}

/// The positions of the rows from `first` to the last.
#[inline]
pub(crate) fn row_starts(layout: &Layout, first: usize) -> impl Iterator<Item = usize> {
    let (height, stride) = axis_from_end(layout, 1);
    let (mut position, mut rows_left) = (0usize, 0);
    (first..count(layout, 1)).map(
        #[inline(always)]
        move |row| {
            if rows_left == 0 {
                (position, rows_left) = (start(layout, 1, row), height - row % height);
            } else {
                position = position.wrapping_add_signed(stride);
            }
            rows_left -= 1;
            position
        },
    )
}

/// The most rows in a *span*: neighbouring rows of a contiguous tensor, taken as one line.
pub(crate) const MAX_SPAN_ROWS: usize = 16;

/// How many rows of these layouts, which have one shape, to take as one line. Short rows then
/// share the cost of setting a line up, and a kernel can overlap one row's work with the next's.
pub(crate) fn span_rows<'a>(layouts: impl IntoIterator<Item = &'a Layout>) -> usize {
    /// Fills an L1 cache of 32 KiB where the span is converted to f32.
    const MAX_ELEMENTS: usize = 8192;
    let most = |layout: &Layout| match layout.is_contiguous() {
        true => (MAX_ELEMENTS / axis_from_end(layout, 0).0).clamp(1, MAX_SPAN_ROWS),
        false => 1,
    };
    layouts.into_iter().map(most).min().unwrap_or(1)
}

/// The position and length of each span of `span_rows` rows within `rows`.
#[inline]
pub(crate) fn spans(
    layout: &Layout,
    rows: Range<usize>,
    span_rows: usize,
) -> impl Iterator<Item = (usize, usize)> {
    assert!(rows.end <= count(layout, 1) && (span_rows == 1 || layout.is_contiguous()));
    let (width, mut starts) = (axis_from_end(layout, 0).0, row_starts(layout, rows.start));
    rows.clone()
        .step_by(span_rows)
        .map_while(move |row| match span_rows {
            1 => Some((starts.next()?, width)),
            _ => Some((
                layout.offset() + row * width,
                span_rows.min(rows.end - row) * width,
            )),
        })
}

/// Cuts `0..len` into *pieces*: ranges of `step`, the last perhaps shorter.
#[inline(always)]
pub(crate) fn pieces(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = len.min(start + step);
        (start < len).then_some(start..end)
    })
}
