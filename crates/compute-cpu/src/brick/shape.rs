//! Cuts a shape into bricks.

use std::ops::Range;

use compute_core::{DType, Layout, MAX_RANK, Result};

/// The most elements of a brick, where they take 4 bytes or more. On Zen 5, half as many are 5%
/// slower, and twice as many lose a fifth on transposes.
const ELEMENTS: usize = 8192;
/// A run of the output counts as this many of an input, since memory is read before it is written.
const OUTPUT_WEIGHT: usize = 2;

/// A run of so many bytes is read about as fast as a longer one.
const LONG_ENOUGH: usize = 64;

/// Runs that are a multiple of this many bytes apart fall in too few sets of the L1 cache to be
/// written side by side.
pub(super) const CROWDING_STRIDE: usize = 1024;

/// The bytes of an element, as kernels hold it.
pub(crate) fn working_size(dtype: DType) -> usize {
    if dtype.is_half() {
        size_of::<f32>()
    } else {
        dtype.size()
    }
}

/// Past a shape's rank, the corner is 0 and the size 1.
#[derive(Clone, Copy)]
pub(crate) struct Brick {
    corner: [usize; MAX_RANK],
    shape: [usize; MAX_RANK],
    len: usize,
}

impl Brick {
    pub const FIRST_ELEMENT: Self = Self {
        corner: [0; MAX_RANK],
        shape: [1; MAX_RANK],
        len: 1,
    };

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn shape(&self) -> &[usize; MAX_RANK] {
        &self.shape
    }

    /// The same brick, with `range` for its part of `axis`.
    #[inline]
    pub fn with(mut self, axis: usize, range: Range<usize>) -> Self {
        self.set(axis, range);
        self
    }

    #[inline]
    fn set(&mut self, axis: usize, range: Range<usize>) {
        assert!(!range.is_empty());
        self.corner[axis] = range.start;
        if std::mem::replace(&mut self.shape[axis], range.len()) != range.len() {
            self.len = self.shape.iter().product();
        }
    }

    /// The position of its first element in `layout`, which it must lie in.
    #[inline]
    pub fn position(&self, layout: &Layout) -> usize {
        let (mut position, mut len) = (layout.offset(), 1);
        for (axis, (&size, &stride)) in layout.shape().iter().zip(layout.strides()).enumerate() {
            assert!(self.corner[axis] + self.shape[axis] <= size);
            position = position.wrapping_add_signed(self.corner[axis] as isize * stride);
            len *= self.shape[axis];
        }
        assert_eq!(len, self.len);
        position
    }
}

/// A shape, cut every `steps` elements along each axis.
pub(crate) struct Bricks {
    rank: usize,
    shape: [usize; MAX_RANK],
    steps: [usize; MAX_RANK],
}

impl Bricks {
    fn of_single_elements(shape: &[usize]) -> Self {
        Self {
            rank: shape.len(),
            shape: std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1)),
            steps: [1; MAX_RANK],
        }
    }

    /// Bricks of `most` elements or fewer, which follow one another in row-major order.
    pub fn in_order(shape: &[usize], most: usize) -> Self {
        let mut bricks = Self::of_single_elements(shape);
        let mut room = most;
        for (step, &size) in bricks.steps.iter_mut().zip(shape).rev() {
            *step = size.min(room).max(1);
            room /= *step;
        }
        bricks
    }

    /// Bricks in which `layouts` have the fewest runs, and that take `least` of the first axis.
    /// `size` is the largest [`working_size`] of any operand, and the last is the output.
    pub fn new(layouts: &[Layout], size: usize, least: usize) -> Self {
        let (shape, most) = (layouts[0].shape(), ELEMENTS * 4 / size.min(4));
        // Bricks in order leave the output unstaged, which is worth shorter runs in the inputs.
        let in_order = Self::in_order(shape, most);
        let has_runs = |layout| {
            in_order
                .run(layout)
                .is_none_or(|(served, _)| served * size >= LONG_ENOUGH)
        };
        if in_order.steps[0] >= least && layouts.iter().all(has_runs) {
            return in_order;
        }
        let mut bricks = Self::of_single_elements(shape);
        bricks.steps[0] = least;
        while bricks.grow(layouts, most) {}
        // The last brick along an axis is then not much smaller than the others.
        for (step, &size) in bricks.steps.iter_mut().zip(shape) {
            *step = size
                .div_ceil(size.div_ceil(*step))
                .next_multiple_of(16)
                .min(*step);
        }
        // A staged brick's rows must not crowd the cache either.
        let last = shape.len().saturating_sub(1);
        if last > 0
            && bricks.is_cut(last)
            && (bricks.steps[last] * size).is_multiple_of(CROWDING_STRIDE)
        {
            bricks.steps[last] -= LONG_ENOUGH / size;
        }
        bricks
    }

    /// Doubles the run of the operand that has the most runs, if there is room.
    fn grow(&mut self, layouts: &[Layout], most: usize) -> bool {
        let weights = [1].into_iter().chain(std::iter::repeat(OUTPUT_WEIGHT));
        let runs = layouts
            .iter()
            .rev()
            .zip(weights)
            .filter_map(|(layout, weight)| {
                self.run(layout)
                    .map(|(served, axis)| (served.saturating_mul(weight), axis))
            });
        let shortest = runs.min().map(|(_, axis)| axis);
        let Some(axis) = shortest.or_else(|| (0..self.rank).rfind(|&axis| self.is_cut(axis)))
        else {
            return false;
        };
        let (size, step) = (self.shape[axis], self.steps[axis]);
        let room = most / (self.most_elements() / step);
        self.steps[axis] = match size <= room.min(3 * step) {
            true => size,
            false if room >= 16 => (2 * step).min(room / 8 * 8).max(step),
            false => (2 * step).min(room).max(step),
        };
        self.steps[axis] > step
    }

    /// How many elements of the shape one run of `layout` serves, and the axis that ends the run.
    fn run(&self, layout: &Layout) -> Option<(usize, usize)> {
        let stride = |axis: usize| layout.strides()[axis].unsigned_abs();
        let cut = (0..self.rank).filter(|&axis| self.is_cut(axis) && stride(axis) != 0);
        let end = cut.min_by_key(|&axis| stride(axis))?;
        let finer = (0..self.rank).filter(|&axis| stride(axis) < stride(end));
        let served = finer.map(|axis| self.shape[axis]).product::<usize>() * self.steps[end];
        Some((served, end))
    }

    fn is_cut(&self, axis: usize) -> bool {
        self.steps[axis] < self.shape[axis]
    }

    pub fn axes(&self) -> Range<usize> {
        0..self.rank
    }

    pub fn most_elements(&self) -> usize {
        self.steps.iter().product()
    }

    /// The most elements that a brick has along these axes.
    pub fn step(&self, axes: Range<usize>) -> usize {
        self.steps[axes].iter().product()
    }

    /// How many bricks there are along these axes.
    pub fn count(&self, axes: Range<usize>) -> usize {
        axes.map(|axis| self.shape[axis].div_ceil(self.steps[axis]))
            .product()
    }

    /// Halves the bricks along the last axis, down to `least`, until `axes` have `count` of them.
    pub fn cut_finer(&mut self, axes: Range<usize>, count: usize, least: usize) {
        let last = self.rank.saturating_sub(1);
        while self.count(axes.clone()) < count && self.steps[last] >= 2 * least {
            self.steps[last] = self.steps[last].div_ceil(2).next_multiple_of(64);
        }
    }

    /// Shows `visit` some of the bricks, which are numbered in row-major order.
    pub fn each(&self, numbers: Range<usize>, visit: &mut Visit<'_>) -> Result<()> {
        self.each_along(self.axes(), &Brick::FIRST_ELEMENT, numbers, visit)
    }

    /// The same for the bricks along `axes`, which are like `base` along the others.
    pub fn each_along(
        &self,
        axes: Range<usize>,
        base: &Brick,
        numbers: Range<usize>,
        visit: &mut Visit<'_>,
    ) -> Result<()> {
        let mut brick = self.at(axes.clone(), base, numbers.start);
        // Each is moved on in place. A copy would have to wait for the kernel's last stores.
        let mut next = brick;
        for number in numbers.clone() {
            self.advance(axes.clone(), &mut next);
            visit(&brick, (number + 1 < numbers.end).then_some(&next))?;
            self.advance(axes.clone(), &mut brick);
        }
        Ok(())
    }

    /// One of the bricks along `axes`, which is like `base` along the others.
    pub fn at(&self, axes: Range<usize>, base: &Brick, mut number: usize) -> Brick {
        let mut brick = *base;
        for axis in axes.rev() {
            let count = if number == 0 {
                1
            } else {
                self.count(axis..axis + 1)
            };
            self.place(&mut brick, axis, number % count * self.steps[axis]);
            number /= count;
        }
        brick
    }

    #[inline]
    fn advance(&self, axes: Range<usize>, brick: &mut Brick) {
        for axis in axes.rev() {
            let corner = brick.corner[axis] + self.steps[axis];
            if corner < self.shape[axis] {
                return self.place(brick, axis, corner);
            }
            self.place(brick, axis, 0);
        }
    }

    #[inline]
    fn place(&self, brick: &mut Brick, axis: usize, corner: usize) {
        brick.set(
            axis,
            corner..self.shape[axis].min(corner + self.steps[axis]),
        );
    }
}

/// Is shown a brick, and the one that follows it.
pub(crate) type Visit<'a> = dyn FnMut(&Brick, Option<&Brick>) -> Result<()> + 'a;
