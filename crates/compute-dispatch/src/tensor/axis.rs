//! Axes that may be counted from the end.

use compute_core::{Error, Result};

use super::Tensor;

/// The number of an axis: a `usize`, or an `i32` or `isize`, of which -1 is the last.
pub trait AxisIndex: Copy + sealed::AxisIndex {}

pub(crate) mod sealed {
    pub trait AxisIndex {
        fn number(self) -> i128;
    }
}

macro_rules! axes {
    ($($T:ty),*) => {$(
        impl AxisIndex for $T {}

        impl sealed::AxisIndex for $T {
            fn number(self) -> i128 {
                self as i128
            }
        }
    )*};
}
axes!(usize, isize, i32);

/// The place of `axis` among `count`, which are those of `shape` or one more.
pub(crate) fn place(
    op: &'static str,
    axis: impl AxisIndex,
    count: usize,
    shape: &[usize],
) -> Result<usize> {
    let number = axis.number();
    let from_start = if number < 0 {
        number + count as i128
    } else {
        number
    };
    let found = usize::try_from(from_start)
        .ok()
        .filter(|&place| place < count);
    found.ok_or_else(|| Error::Shape {
        op,
        detail: format!("{shape:?} has no axis {number}"),
    })
}

impl Tensor {
    /// An axis counted from the start, for the methods that take a `usize`: `x.sum(x.axis(-1)?)`.
    pub fn axis(&self, axis: impl AxisIndex) -> Result<usize> {
        self.axis_for("axis", axis)
    }

    /// The size of one axis.
    #[doc(alias = "size", alias = "len_of")]
    pub fn dim(&self, axis: impl AxisIndex) -> Result<usize> {
        Ok(self.shape()[self.axis_for("dim", axis)?])
    }

    pub(crate) fn axis_for(&self, op: &'static str, axis: impl AxisIndex) -> Result<usize> {
        place(op, axis, self.rank(), self.shape())
    }

    /// Its shape, but with `size` along `axis`.
    pub(crate) fn shape_with(&self, axis: usize, size: usize) -> Vec<usize> {
        let mut shape = self.shape().to_vec();
        shape[axis] = size;
        shape
    }
}
