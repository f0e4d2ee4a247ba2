//! One operand's bricks, as dense lines.

use compute_core::{Layout, MAX_RANK, Result};

use super::mover::{copy_box, prefetch_box};
use super::shape::{Brick, CROWDING_STRIDE};
use super::walk::Axis;
use crate::line::{Line, LineMut};
use crate::scratch::Scratch;
use crate::simd::Isa;
use crate::view::{Input, Output};

/// A tensor of fewer bytes is likely to be in a cache already.
pub(crate) const CACHED: usize = 2 << 20;

/// Reads the bricks of an input.
pub(crate) struct Stage<'a> {
    isa: Isa,
    tensor: Input<'a>,
    is_cached: bool,
    copy: Option<Scratch<u64>>,
    /// The position and shape of the copy, which serves again if the input is broadcast.
    holds: Option<(usize, [usize; MAX_RANK])>,
}

/// Writes the bricks of an output.
pub(crate) struct StageMut<'a>(Stage<'a>);

/// Whether the brick is one run of `layout`, in its own order.
#[inline]
fn is_dense(layout: &Layout, brick: &Brick) -> bool {
    let mut len = 1;
    layout
        .strides()
        .iter()
        .zip(brick.shape())
        .rev()
        .all(|(&stride, &size)| {
            let continues = size == 1 || stride == len;
            len *= size as isize;
            continues
        })
}

/// The axes of a brick, from `layout` to a row-major copy.
fn axes(layout: &Layout, brick: &Brick) -> [Axis; MAX_RANK] {
    let mut axes = brick.shape().map(|len| Axis {
        len,
        from: 0,
        to: 0,
    });
    let mut to = 1;
    for (axis, &from) in axes.iter_mut().zip(layout.strides()).rev() {
        (axis.from, axis.to) = (from, to);
        to *= axis.len as isize;
    }
    axes
}

impl<'a> Stage<'a> {
    #[inline]
    pub fn new(isa: Isa, tensor: Input<'a>) -> Self {
        Self {
            isa,
            tensor,
            is_cached: tensor.layout().extent() * tensor.dtype().size() < CACHED,
            copy: None,
            holds: None,
        }
    }

    /// The brick's elements in row-major order.
    #[inline]
    pub fn read(&mut self, brick: &Brick) -> Result<Line<'_>> {
        let first = self.fetch(brick, true)?;
        // SAFETY: this is a run of the input, or the copy, which lasts as long as the borrow.
        Ok(unsafe { Line::new(first, self.tensor.dtype(), brick.len(), 1) })
    }

    /// Says which brick comes next. A dense one is not prefetched, since the CPU foresees one run; its
    /// address is given instead, for a kernel that would outrun the CPU.
    #[inline]
    pub fn expect(&self, brick: Option<&Brick>) -> Option<*const u8> {
        let (brick, layout) = (brick.filter(|_| !self.is_cached)?, self.tensor.layout());
        if is_dense(layout, brick) {
            return Some(self.tensor.address(brick.position(layout)));
        }
        self.prefetch(brick);
        None
    }

    fn prefetch(&self, brick: &Brick) {
        let layout = self.tensor.layout();
        let first = self.tensor.address(brick.position(layout));
        prefetch_box(
            self.tensor.dtype(),
            first,
            &axes(layout, brick)[..layout.rank()],
        );
    }

    /// Where the brick is dense: in the tensor, or else in the copy, which is made if `is_read`.
    #[inline]
    fn fetch(&mut self, brick: &Brick, is_read: bool) -> Result<*mut u8> {
        let layout = self.tensor.layout();
        let position = brick.position(layout);
        match is_dense(layout, brick) {
            true => Ok(self.tensor.address(position)),
            false => self.stage(brick, position, is_read),
        }
    }

    fn stage(&mut self, brick: &Brick, position: usize, is_read: bool) -> Result<*mut u8> {
        let (layout, dtype) = (self.tensor.layout(), self.tensor.dtype());
        let words = (brick.len() * dtype.size()).div_ceil(size_of::<u64>());
        self.copy.take_if(|copy| copy.len() < words);
        let copy = match &mut self.copy {
            Some(copy) => copy,
            none => {
                self.holds = None;
                none.insert(Scratch::new(words)?)
            }
        };
        let (copy, wanted) = (copy.as_mut_ptr().cast(), Some((position, *brick.shape())));
        if is_read && self.holds != wanted {
            let axes = &axes(layout, brick)[..layout.rank()];
            // SAFETY: the brick lies in the tensor, and the copy is large enough.
            unsafe { copy_box(self.isa, dtype, self.tensor.address(position), copy, axes) };
        }
        self.holds = wanted;
        Ok(copy)
    }
}

impl<'a> StageMut<'a> {
    #[inline]
    pub fn new(isa: Isa, tensor: Output<'a>) -> Self {
        // SAFETY: the stage reads only bricks that are being written.
        Self(Stage::new(isa, unsafe { tensor.as_input() }))
    }

    /// Lets `fill` set all the brick's elements, in row-major order. It sees their old values only
    /// if `is_read`.
    ///
    /// # Safety
    /// Nothing else uses this brick of the tensor meanwhile.
    #[inline]
    pub unsafe fn write(
        &mut self,
        brick: &Brick,
        is_read: bool,
        fill: impl FnOnce(LineMut<'_>) -> Result<()>,
    ) -> Result<()> {
        let (first, tensor) = (self.0.fetch(brick, is_read)?, self.0.tensor);
        // SAFETY: this is the caller's brick, or our copy of it.
        fill(unsafe { LineMut::new(first, tensor.dtype(), brick.len(), 1) })?;
        if !is_dense(tensor.layout(), brick) {
            // SAFETY: as above.
            unsafe { self.unstage(brick, first) };
        }
        Ok(())
    }

    /// Copies a brick of `from`, which has the same dtype, with no copy between if none is needed.
    ///
    /// # Safety
    /// As for [`StageMut::write`].
    pub unsafe fn copy(&mut self, brick: &Brick, from: &mut Stage<'_>) -> Result<()> {
        let (source, target) = (from.tensor, self.0.tensor);
        let (layout, rank) = (target.layout(), target.layout().rank());
        assert!(source.dtype() == target.dtype() && source.layout().rank() == rank);
        let shares_runs = matches!(source.layout().strides().last(), Some(0 | 1));
        let crowds = |(&stride, &len): (&isize, &usize)| {
            len > 4
                && (stride.unsigned_abs() * target.dtype().size()).is_multiple_of(CROWDING_STRIDE)
        };
        let is_crowded = layout.strides().iter().zip(brick.shape()).any(crowds);
        if !shares_runs && !self.0.is_cached && is_dense(layout, brick) {
            // It is one run, but is written out of order.
            self.0.prefetch(brick);
        }
        // SAFETY: the brick lies in both tensors, and is the caller's in ours.
        unsafe {
            if shares_runs || !is_crowded || is_dense(layout, brick) {
                let mut axes = axes(source.layout(), brick);
                axes.iter_mut()
                    .zip(layout.strides())
                    .for_each(|(axis, &to)| axis.to = to);
                let [from, to] = [source, target].map(|it| it.address(brick.position(it.layout())));
                copy_box(self.0.isa, target.dtype(), from, to, &axes[..rank]);
            } else {
                self.unstage(brick, from.fetch(brick, true)?);
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`StageMut::write`], and `copy` is the brick's elements in row-major order.
    unsafe fn unstage(&mut self, brick: &Brick, copy: *const u8) {
        let (tensor, layout) = (self.0.tensor, self.0.tensor.layout());
        let back = axes(layout, brick).map(|Axis { len, from, to }| Axis {
            len,
            from: to,
            to: from,
        });
        let first = tensor.address(brick.position(layout));
        // SAFETY: the brick lies in the tensor, and the rest is the caller's promise.
        unsafe {
            copy_box(
                self.0.isa,
                tensor.dtype(),
                copy,
                first,
                &back[..layout.rank()],
            )
        };
    }
}
