//! Layouts derived from others. None of them moves data.

use super::{Layout, MAX_RANK, check_rank, check_shape};
use crate::{Error, Result};

impl Layout {
    /// Swaps two axes.
    ///
    /// # Errors
    /// [`Error::Shape`] if an axis does not exist.
    pub fn transpose(&self, first: usize, second: usize) -> Result<Self> {
        self.check_axis("transpose", first.max(second))?;
        let mut swapped = *self;
        swapped.shape.swap(first, second);
        swapped.strides.swap(first, second);
        Ok(Self::canonical(self.offset, swapped.axes()))
    }

    /// Reorders the axes: axis `i` of the result is axis `order[i]` of `self`.
    ///
    /// # Errors
    /// [`Error::Shape`] unless `order` names each axis once.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        if order.len() != self.rank || !(0..self.rank).all(|axis| order.contains(&axis)) {
            let detail = format!(
                "{order:?} does not name each axis of {:?} once",
                self.shape()
            );
            return Err(Error::shape("permute", detail));
        }
        let axes = order
            .iter()
            .map(|&axis| (self.shape[axis], self.strides[axis]));
        Ok(Self::canonical(self.offset, axes))
    }

    /// Keeps `len` elements along `axis`, from `start` on.
    ///
    /// # Errors
    /// [`Error::Shape`] if the axis does not exist or is too short.
    pub fn narrow(&self, axis: usize, start: usize, len: usize) -> Result<Self> {
        self.check_axis("narrow", axis)?;
        if start
            .checked_add(len)
            .is_none_or(|end| end > self.shape[axis])
        {
            let shape = self.shape();
            let detail = format!("{len} elements from {start} do not fit axis {axis} of {shape:?}");
            return Err(Error::shape("narrow", detail));
        }
        let mut narrowed = *self;
        narrowed.shape[axis] = len;
        let offset = self
            .offset
            .wrapping_add_signed(start as isize * self.strides[axis]);
        Ok(Self::canonical(offset, narrowed.axes()))
    }

    /// Repeats elements to fill `shape`, by NumPy's rules.
    ///
    /// # Errors
    /// [`Error::Shape`] if the shapes do not allow it; [`Error::TooLarge`] past the limits.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        if self.has_shape(shape) {
            return Ok(*self);
        }
        check_shape(shape)?;
        let mismatch = || {
            let detail = format!("{:?} cannot be broadcast to {shape:?}", self.shape());
            Error::shape("broadcast", detail)
        };
        let added = shape.len().checked_sub(self.rank).ok_or_else(mismatch)?;
        let mut strides = [0; MAX_RANK];
        for (axis, (size, stride)) in self.axes().enumerate() {
            if size == shape[added + axis] {
                strides[added + axis] = stride;
            } else if size != 1 {
                return Err(mismatch());
            }
        }
        Ok(Self::canonical(
            self.offset,
            shape.iter().copied().zip(strides),
        ))
    }

    /// The same elements in the same order under another shape, or `None` if no strides can
    /// express that and the data must be copied first.
    ///
    /// # Errors
    /// [`Error::Shape`] if the element counts differ; [`Error::TooLarge`] past the limits.
    pub fn reshape(&self, shape: &[usize]) -> Result<Option<Self>> {
        let mut reshaped = Self::contiguous(shape)?;
        if reshaped.len() != self.len() {
            let (from, count) = (self.shape(), self.len());
            let detail = format!("the {count} elements of {from:?} do not make {shape:?}");
            return Err(Error::shape("reshape", detail));
        }
        if self.is_empty() {
            return Ok(Some(reshaped));
        }
        // Each new axis must be cut from a single evenly spaced run of the old ones.
        let mut merged = [*self];
        Self::coalesce(&mut merged);
        let mut runs = merged[0].axes().rev();
        let (mut left, mut stride) = (1, 1);
        for (axis, &size) in shape.iter().enumerate().rev() {
            if left == 1 {
                (left, stride) = runs.next().unwrap_or((1, 1));
            }
            if left % size != 0 {
                return Ok(None);
            }
            reshaped.strides[axis] = stride;
            left /= size;
            stride *= size as isize;
        }
        Ok(Some(Self::canonical(self.offset, reshaped.axes())))
    }

    /// Gives layouts of one shape as few axes as they can all share, keeping the order of their
    /// elements. Contiguous layouts end with rank 1, or rank 0 if they have one element.
    /// Layouts of different shapes are left as they are.
    pub fn coalesce(layouts: &mut [Self]) {
        let Some(&Self { shape, rank, .. }) = layouts.first() else {
            return;
        };
        let shape = &shape[..rank];
        if layouts.iter().any(|layout| !layout.has_shape(shape)) {
            return;
        }
        let mut rank = 0usize;
        for (axis, &size) in shape.iter().enumerate().filter(|(_, size)| **size != 1) {
            let continues =
                |layout: &Self| layout.strides[rank - 1] == layout.strides[axis] * size as isize;
            let merges = rank > 0 && layouts.iter().all(continues);
            rank += usize::from(!merges);
            for layout in layouts.iter_mut() {
                layout.shape[rank - 1] = if merges {
                    layout.shape[rank - 1] * size
                } else {
                    size
                };
                layout.strides[rank - 1] = layout.strides[axis];
            }
        }
        for layout in layouts {
            layout.keep_axes(rank);
        }
    }

    /// A layout of the same shape for a copy: row-major with no gaps, except that what is
    /// broadcast along the first `axes` axes stays so.
    pub(crate) fn packed(&self, axes: usize) -> Result<Self> {
        let mut stored = self.shape;
        for (size, stride) in stored.iter_mut().zip(self.strides()).take(axes) {
            if *stride == 0 {
                *size = 1;
            }
        }
        Self::row_major(&stored[..self.rank]).broadcast_to(self.shape())
    }

    /// `self` and its [`Layout::packed`] form, cut to one step along the axes where that is
    /// broadcast: the two sides of the copy between them.
    pub(crate) fn paired_without_repeats(&self, packed: &Self) -> Result<(Self, Self)> {
        let mut repeated = (0..self.rank).filter(|&axis| packed.strides[axis] == 0);
        repeated.try_fold((*self, *packed), |(from, to), axis| {
            Ok((from.narrow(axis, 0, 1)?, to.narrow(axis, 0, 1)?))
        })
    }

    /// Comparing the slices would call `memcmp`, which is slow for a few words.
    #[inline]
    pub(crate) fn has_shape(&self, shape: &[usize]) -> bool {
        self.shape().iter().eq(shape)
    }

    pub(crate) fn check_axis(&self, op: &'static str, axis: usize) -> Result<()> {
        if axis >= self.rank {
            return Err(Error::shape(
                op,
                format!("{:?} has no axis {axis}", self.shape()),
            ));
        }
        Ok(())
    }
}

/// The shape that both broadcast to, by NumPy's rules.
///
/// # Errors
/// [`Error::Shape`] if there is none; [`Error::TooLarge`] past [`MAX_RANK`].
pub fn broadcast_shapes(first: &[usize], second: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if first.len() < second.len() {
        (second, first)
    } else {
        (first, second)
    };
    check_rank(long.len())?;
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            let detail = format!("{first:?} and {second:?} cannot be broadcast together");
            return Err(Error::shape("broadcast", detail));
        }
    }
    Ok(shape)
}
