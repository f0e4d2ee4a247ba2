//! Shapes on both sides of every boundary that a kernel is likely to have.

use compute_core::MAX_RANK;
use proptest::prelude::*;
use proptest::sample::select;

use super::source::{Size, Source};

/// One more than the most blocks along the second and third axes of a CUDA grid.
const GRID_LIMIT: usize = 1 << 16;

/// One of `edges`, or a little to either side.
pub(crate) fn near(edges: &'static [usize]) -> impl Strategy<Value = usize> {
    let steps = select(&[0, 0, 0, 0, 0, -1, 1, 2, 3, -4, 4, 8][..]);
    (select(edges), steps).prop_map(|(edge, step)| edge.saturating_add_signed(step).max(1))
}

fn width() -> impl Strategy<Value = usize> {
    prop_oneof![
        5 => 1..16usize,
        4 => near(&[16, 32, 64, 128, 256]),
        3 => 17..300usize,
        3 => near(&[384, 512, 768, 1000, 1024, 2048, 3072, 4096]),
        1 => 300..4100usize,
    ]
}

impl Source<'_> {
    /// A shape of rank 1 or more, whose last axis has the sizes that row kernels tell apart.
    pub(crate) fn rows_shape(&mut self) -> Vec<usize> {
        let (width, rows) = match self.size {
            Size::Long => {
                let long = prop_oneof![near(&[8192, 16384, 32768]), 4100..32768usize];
                (self.draw(long), 3)
            }
            Size::VeryLong => (
                self.draw(prop_oneof![near(&[50256, 65536]), 32769..70000usize]),
                2,
            ),
            Size::Tall => return vec![self.tall(), self.draw(1..4usize)],
            Size::Small | Size::Deep | Size::Huge => {
                let elements = self.pick(&[256, 2048, 2048, 2048, 16384]);
                let width = self.draw(width());
                (width, (elements / width).clamp(3, 600))
            }
        };
        let mut shape = self.batch_shape(rows);
        shape.push(width);
        if self.size == Size::Small && self.one_in(50) {
            let axis = self.draw(0..shape.len());
            shape[axis] = 0;
        }
        shape
    }

    /// The same, or now and then rank 0.
    pub(crate) fn any_shape(&mut self) -> Vec<usize> {
        if self.size == Size::Small && self.one_in(40) {
            return Vec::new();
        }
        self.rows_shape()
    }

    /// A batch, channels, and one or two spatial axes.
    pub(crate) fn planes_shape(&mut self) -> Vec<usize> {
        let is_signal = self.one_in(3);
        let mut shape = match self.size {
            Size::Tall => return vec![self.tall(), 1, self.draw(1..4usize)],
            Size::Long | Size::VeryLong => vec![1, 2, self.draw(4100..9000usize)],
            _ if is_signal => vec![
                self.draw(1..3usize),
                self.draw(1..6usize),
                self.draw(width()).min(600),
            ],
            _ => [1..3usize, 1..6, 1..20, 1..40]
                .map(|sizes| self.draw(sizes))
                .into(),
        };
        if self.size == Size::Small && self.one_in(50) {
            shape[0] = 0;
        }
        shape
    }

    /// The length of a sum of [`Size::Deep`].
    pub(crate) fn depth(&mut self) -> usize {
        self.draw(near(&[1024, 4096, 16384, 65536]))
    }

    pub(crate) fn tall(&mut self) -> usize {
        GRID_LIMIT + self.draw(0..3usize)
    }

    /// Leading axes with `most` elements or fewer, which leave room for one more axis.
    fn batch_shape(&mut self, most: usize) -> Vec<usize> {
        let rank = self.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 5, MAX_RANK - 1]);
        self.axes(rank, most)
    }

    /// `rank` axes with `most` elements or fewer.
    pub(crate) fn axes(&mut self, rank: usize, mut most: usize) -> Vec<usize> {
        let mut shape = vec![1; rank];
        for (axis, size) in shape.iter_mut().enumerate() {
            let limit = if axis + 1 == rank { most } else { most.min(3) };
            *size = self.draw(1..=limit.max(1));
            most /= *size;
        }
        if rank > 0 && self.one_in(3) {
            shape.rotate_right(1);
        }
        shape
    }
}
