mod offsets;
mod view;

use std::fmt;

pub use offsets::Offsets;
pub use view::broadcast_shapes;

use crate::{DType, Error, Result};

/// The most axes that a layout may have. A later release may allow more.
pub const MAX_RANK: usize = 8;

/// The most elements that a layout may have or reach over: 2^48 on a 64-bit target.
///
/// It leaves room to turn any position into bytes without overflow.
pub const MAX_ELEMENTS: usize = 1 << if usize::BITS >= 64 { 48 } else { 27 };

/// Where a tensor's elements lie in a buffer: element `i` is at `offset + sum(i * strides)`.
///
/// All three count elements, not bytes. Strides may be zero (broadcast) or negative. What has no
/// meaning is made canonical: an axis of size 1 gets the stride it would have in row-major order,
/// and a layout with no elements is contiguous at offset 0.
///
/// ```
/// use compute_core::Layout;
///
/// let columns = Layout::contiguous(&[4, 6])?.narrow(1, 2, 3)?.transpose(0, 1)?;
/// assert_eq!((columns.offset(), columns.shape(), columns.strides()), (2, &[3, 4][..], &[1, 6][..]));
/// # Ok::<(), compute_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    offset: usize,
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
    // These follow from the rest. Every op asks for them several times.
    extent: usize,
    contiguous: bool,
}

impl Layout {
    /// A row-major layout with no gaps.
    ///
    /// # Errors
    /// [`Error::TooLarge`] past [`MAX_RANK`] or [`MAX_ELEMENTS`].
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        Ok(Self::row_major(shape))
    }

    /// Any layout.
    ///
    /// # Errors
    /// [`Error::Shape`] if there is not one stride for each axis, or an element would lie before
    /// the buffer; [`Error::TooLarge`] past [`MAX_RANK`] or [`MAX_ELEMENTS`].
    pub fn new(offset: usize, shape: &[usize], strides: &[isize]) -> Result<Self> {
        check_shape(shape)?;
        let describe = || format!("offset {offset}, shape {shape:?} and strides {strides:?}");
        if shape.len() != strides.len() {
            let detail = format!("{} do not have one stride for each axis", describe());
            return Err(Error::shape("layout", detail));
        }
        if !shape.contains(&0) {
            let (mut first, mut last) = (offset as i128, offset as i128);
            for (&size, &stride) in shape.iter().zip(strides) {
                let reach = (size as i128 - 1) * stride as i128;
                *(if reach < 0 { &mut first } else { &mut last }) += reach;
            }
            if first < 0 {
                let detail = format!("{} reach position {first}, before the buffer", describe());
                return Err(Error::shape("layout", detail));
            }
            if last >= MAX_ELEMENTS as i128 {
                let what = format!("position {last}, reached by {},", describe());
                return Err(Error::TooLarge {
                    what,
                    limit: MAX_ELEMENTS as u64 - 1,
                });
            }
        }
        Ok(Self::canonical(
            offset,
            shape.iter().copied().zip(strides.iter().copied()),
        ))
    }

    #[inline]
    fn row_major(shape: &[usize]) -> Self {
        let mut layout = Self::SCALAR;
        layout.rank = shape.len();
        let mut stride = 1;
        for (axis, &size) in shape.iter().enumerate().rev() {
            (layout.shape[axis], layout.strides[axis]) = (size, stride);
            stride *= size.max(1) as isize;
            layout.extent *= size;
        }
        layout
    }

    /// Builds a layout from `(size, stride)` pairs that are known to be within the limits.
    #[inline]
    fn canonical(offset: usize, axes: impl Iterator<Item = (usize, isize)>) -> Self {
        let mut layout = Self {
            offset,
            ..Self::SCALAR
        };
        for (size, stride) in axes {
            (layout.shape[layout.rank], layout.strides[layout.rank]) = (size, stride);
            layout.rank += 1;
        }
        layout.keep_axes(layout.rank);
        layout
    }

    /// Drops the axes from `rank` on, and makes what is left canonical.
    #[inline]
    fn keep_axes(&mut self, rank: usize) {
        while self.rank > rank {
            self.rank -= 1;
            (self.shape[self.rank], self.strides[self.rank]) = (0, 0);
        }
        if self.shape().contains(&0) {
            *self = Self::row_major(self.shape());
            return;
        }
        (self.extent, self.contiguous) = (self.offset + 1, true);
        let mut natural = 1;
        for axis in (0..rank).rev() {
            if self.shape[axis] == 1 {
                self.strides[axis] = natural;
            }
            let (size, stride) = (self.shape[axis], self.strides[axis]);
            self.contiguous &= stride == natural;
            self.extent += (size - 1) * stride.max(0) as usize;
            natural = stride.abs() * size as isize;
        }
    }

    const SCALAR: Self = Self {
        offset: 0,
        rank: 0,
        shape: [0; MAX_RANK],
        strides: [0; MAX_RANK],
        extent: 1,
        contiguous: true,
    };

    /// The position of the element whose indices are all zero.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The step along each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.extent == 0
    }

    /// One past the last position reached: how many elements a buffer must hold.
    pub fn extent(&self) -> usize {
        self.extent
    }

    /// Whether the elements follow each other in row-major order, at any offset.
    pub fn is_contiguous(&self) -> bool {
        self.contiguous
    }

    /// The contiguous layout of the same shape, at offset 0.
    #[inline]
    pub fn to_contiguous(&self) -> Self {
        Self::row_major(self.shape())
    }

    /// Whether each axis steps over all that the finer ones reach, so that no position repeats.
    /// Every output must be like this.
    #[inline]
    pub fn is_disjoint(&self) -> bool {
        self.contiguous || self.axes_nest()
    }

    fn axes_nest(&self) -> bool {
        let mut axes = [(0, 1); MAX_RANK];
        for (slot, (size, stride)) in axes.iter_mut().zip(self.axes()) {
            *slot = (stride.unsigned_abs(), size);
        }
        let axes = &mut axes[..self.rank];
        axes.sort_unstable();
        let mut reach = 0;
        axes.iter()
            .filter(|(_, size)| *size > 1)
            .all(|&(stride, size)| {
                let clear = stride > reach;
                reach += stride * (size - 1);
                clear
            })
    }

    /// The position of every element, in row-major order.
    pub fn offsets(&self) -> Offsets {
        Offsets::new(*self)
    }

    /// Where each row starts, then a row's length and stride.
    /// Rank 0 is one row of one element.
    #[inline]
    pub fn split_last_axis(&self) -> (Self, usize, isize) {
        let mut starts = *self;
        starts.keep_axes(self.rank.saturating_sub(1));
        let (width, stride) = self.axes().next_back().unwrap_or((1, 1));
        (starts, width, stride)
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.shape()
            .iter()
            .copied()
            .zip(self.strides().iter().copied())
    }
}

fn check_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK {
        return Err(Error::TooLarge {
            what: format!("rank {rank}"),
            limit: MAX_RANK as u64,
        });
    }
    Ok(())
}

/// Axes of size 0 count as 1, so that strides and partial products stay in range too.
fn check_shape(shape: &[usize]) -> Result<()> {
    check_rank(shape.len())?;
    match shape
        .iter()
        .try_fold(1usize, |count, &size| count.checked_mul(size.max(1)))
    {
        Some(count) if count <= MAX_ELEMENTS => Ok(()),
        _ => Err(Error::TooLarge {
            what: format!("the element count of shape {shape:?}"),
            limit: MAX_ELEMENTS as u64,
        }),
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.shape())?;
        if !self.is_contiguous() {
            write!(f, " strides {:?}", self.strides())?;
        }
        if self.offset != 0 {
            write!(f, " offset {}", self.offset)?;
        }
        Ok(())
    }
}

/// A tensor without its data: a dtype and a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorSpec {
    dtype: DType,
    layout: Layout,
}

impl TensorSpec {
    /// Elements of `dtype`, laid out by `layout`.
    pub fn new(dtype: DType, layout: Layout) -> Self {
        Self { dtype, layout }
    }

    /// Elements of `dtype` in a [`Layout::contiguous`], whose errors it shares.
    pub fn contiguous(dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::new(dtype, Layout::contiguous(shape)?))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where the elements lie.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// How many bytes a buffer must have to hold this tensor.
    #[inline]
    pub fn buffer_size(&self) -> usize {
        self.layout.extent() * self.dtype.size()
    }
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.dtype, self.layout)
    }
}
