//! Where the rows and matrices of a layout start. Core's iterators find the same positions, but
//! copy their layout to do it, which costs more than a short row does.

use compute_core::Layout;

/// The size and stride of the axis `back` places before the last; one element if there is none.
#[inline]
pub(crate) fn axis_from_end(layout: &Layout, back: usize) -> (usize, isize) {
    match layout.rank().checked_sub(back + 1) {
        Some(axis) => (layout.shape()[axis], layout.strides()[axis]),
        None => (1, 1),
    }
}

/// How many parts there are of `inner_axes` axes each: rows for 1, matrices for 2.
#[inline]
pub(crate) fn count(layout: &Layout, inner_axes: usize) -> usize {
    layout.shape()[..layout.rank().saturating_sub(inner_axes)]
        .iter()
        .product()
}

/// The position of the first element of part `index`, as [`count`] counts them.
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
