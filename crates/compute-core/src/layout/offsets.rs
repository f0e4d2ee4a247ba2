use super::{Layout, MAX_RANK};

/// The positions of a layout's elements in row-major order; see [`Layout::offsets`].
///
/// [`Iterator::nth`] and `skip` take constant time, so threads can each start in the middle.
#[derive(Clone, Debug)]
pub struct Offsets {
    layout: Layout,
    index: [usize; MAX_RANK],
    position: isize,
    remaining: usize,
}

impl Offsets {
    pub(super) fn new(layout: Layout) -> Self {
        let (position, remaining) = (layout.offset as isize, layout.len());
        Self {
            layout,
            index: [0; MAX_RANK],
            position,
            remaining,
        }
    }
}

impl Iterator for Offsets {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.remaining = self.remaining.checked_sub(1)?;
        let current = self.position as usize;
        for axis in (0..self.layout.rank).rev() {
            let (size, stride) = (self.layout.shape[axis], self.layout.strides[axis]);
            self.index[axis] += 1;
            self.position += stride;
            if self.index[axis] < size {
                break;
            }
            self.index[axis] = 0;
            self.position -= stride * size as isize;
        }
        Some(current)
    }

    fn nth(&mut self, skipped: usize) -> Option<usize> {
        self.remaining = self.remaining.saturating_sub(skipped);
        if self.remaining > 0 {
            let mut rest = self.layout.len() - self.remaining;
            self.position = self.layout.offset as isize;
            for (axis, (size, stride)) in self.layout.axes().enumerate().rev() {
                self.index[axis] = rest % size;
                self.position += self.index[axis] as isize * stride;
                rest /= size;
            }
        }
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Offsets {}
impl std::iter::FusedIterator for Offsets {}
