//! Loops over a box on two sides at once.

use compute_core::MAX_RANK;

/// An axis of a box, with its strides in elements on the two sides.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

pub(super) const NO_AXIS: Axis = Axis {
    len: 1,
    from: 0,
    to: 0,
};

/// The axes that are still to be walked, the innermost first.
pub(super) struct Walk {
    axes: [Axis; MAX_RANK],
    rank: usize,
}

impl Walk {
    /// Orders the axes by `key`, and merges those that continue one another.
    #[inline]
    pub fn new(axes: &[Axis], key: impl Fn(&Axis) -> usize) -> Self {
        let (mut sorted, mut count) = ([NO_AXIS; MAX_RANK], 0);
        for &axis in axes.iter().rev().filter(|axis| axis.len > 1) {
            let mut place = count;
            while place > 0 && key(&sorted[place - 1]) > key(&axis) {
                sorted[place] = sorted[place - 1];
                place -= 1;
            }
            sorted[place] = axis;
            count += 1;
        }
        let mut walk = Self {
            axes: [NO_AXIS; MAX_RANK],
            rank: 0,
        };
        for &axis in &sorted[..count] {
            match walk.axes[..walk.rank].last_mut() {
                Some(last)
                    if [axis.from, axis.to]
                        == [last.from, last.to].map(|it| it * last.len as isize) =>
                {
                    last.len *= axis.len;
                }
                _ => {
                    walk.axes[walk.rank] = axis;
                    walk.rank += 1;
                }
            }
        }
        walk
    }

    #[inline]
    pub fn find(&self, suits: impl Fn(&Axis) -> bool) -> Option<usize> {
        self.axes[..self.rank].iter().position(suits)
    }

    /// An axis of one element, past the last.
    #[inline]
    pub fn axis(&self, index: usize) -> Axis {
        self.axes[index]
    }

    #[inline]
    pub fn longest(&self) -> usize {
        (0..self.rank)
            .max_by_key(|&axis| self.axes[axis].len)
            .unwrap_or(0)
    }

    /// Makes strides in bytes of those in elements of `size`.
    #[inline]
    pub fn scale(&mut self, size: usize) {
        for axis in &mut self.axes {
            (axis.from, axis.to) = (axis.from * size as isize, axis.to * size as isize);
        }
    }

    /// Leaves an axis to the caller.
    #[inline]
    pub fn take(&mut self, index: usize) -> Axis {
        let axis = self.axes[index];
        for place in index..self.rank.saturating_sub(1) {
            self.axes[place] = self.axes[place + 1];
        }
        self.rank = self.rank.saturating_sub(1);
        self.axes[self.rank] = NO_AXIS;
        axis
    }

    #[inline(always)]
    pub fn each<T>(&self, mut from: *const T, mut to: *mut T, visit: impl Fn(*const T, *mut T)) {
        let (inner, mut places) = (self.axes[0], [0; MAX_RANK]);
        'walk: loop {
            for index in 0..inner.len as isize {
                visit(
                    from.wrapping_offset(index * inner.from),
                    to.wrapping_offset(index * inner.to),
                );
            }
            for (axis, place) in self.axes[..self.rank].iter().zip(&mut places).skip(1) {
                let step = if *place + 1 < axis.len as isize {
                    1
                } else {
                    -*place
                };
                *place += step;
                (from, to) = (
                    from.wrapping_offset(step * axis.from),
                    to.wrapping_offset(step * axis.to),
                );
                if step == 1 {
                    continue 'walk;
                }
            }
            return;
        }
    }
}
