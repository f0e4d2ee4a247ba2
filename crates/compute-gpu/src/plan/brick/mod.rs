//! The shape of a brick, in the words of `brick.hip`.

mod image;
mod layouts;
mod walk;

use bytemuck::Zeroable;
use compute_core::{Layout, MAX_RANK};
pub(super) use image::{Pitches, after_tables};
use layouts::Side;
pub(super) use layouts::{Grid, Image, Length, Sides, Walk};
use smallvec::SmallVec;
pub(super) use walk::walk;

use super::divisor::Divisor;
use super::planner::View;
use crate::driver::DevicePtr;

pub(super) const SOURCE: &str = kernel_files!("divisor", "transfer", "brick");
pub(super) const THREADS: usize = 256;
/// A smaller op takes as long as its launch, whatever the kernel.
const LEAST_ELEMENTS: usize = 2048;
/// Keeps the bricks countable in 31 bits.
const MOST_ELEMENTS: u64 = 1 << 36;
const LONGEST_CHUNK: usize = 16;
/// The shared memory that every card has.
pub(super) const MOST_BYTES: usize = 48 << 10;

pub(super) type Axes = SmallVec<[usize; MAX_RANK]>;
/// A number for each axis.
pub(super) type Strides = [i64; MAX_RANK];

/// Whether bricks serve an op on this layout: it is large enough, and has runs.
pub(super) fn suits(layout: &Layout) -> bool {
    let mut steps = layout
        .shape()
        .iter()
        .zip(layout.strides())
        .filter(|&(&size, &stride)| size > 1 && stride != 0);
    let has_runs = steps.clone().next().is_none() || steps.any(|(_, &stride)| stride == 1);
    layout.len() >= LEAST_ELEMENTS && layout.len() as u64 <= MOST_ELEMENTS && has_runs
}

/// The same for an output, whose runs must hold a chunk.
pub(super) fn suits_output(layout: &Layout) -> bool {
    let axes = || layout.shape().iter().zip(layout.strides());
    let longer = |&run: &usize| {
        axes()
            .find(|&(&size, &stride)| size > 1 && stride == run as isize)
            .map(|(size, _)| size * run)
    };
    suits(layout) && std::iter::successors(Some(1), longer).any(|run| run >= LONGEST_CHUNK)
}

/// An operand, on the axes of a brick.
#[derive(Clone)]
pub(super) struct Operand {
    pub(super) address: DevicePtr,
    size: usize,
    /// In bytes.
    pub(super) strides: Strides,
    /// The axes along which it moves, from the finest.
    pub(super) order: Axes,
}

impl Operand {
    /// `layout` has the first axes of the brick, and takes the place of the view's own.
    pub(super) fn new(view: &View, layout: &Layout) -> Self {
        let (size, mut strides) = (view.dtype.size(), [0; MAX_RANK]);
        let moves = |&axis: &usize| layout.shape()[axis] > 1 && layout.strides()[axis] != 0;
        let mut order: Axes = (0..layout.rank()).filter(moves).collect();
        order
            .iter()
            .for_each(|&axis| strides[axis] = layout.strides()[axis] as i64 * size as i64);
        order.sort_by_key(|&axis| strides[axis].abs());
        Self {
            address: view.address(),
            size,
            strides,
            order,
        }
    }

    /// That of an element.
    pub(super) fn size(&self) -> usize {
        self.size
    }
}

#[derive(Clone)]
pub(super) struct Brick {
    /// That of the operands.
    shape: [usize; MAX_RANK],
    pub(super) extent: [usize; MAX_RANK],
    /// How much of the extent the next brick has too.
    overlap: [usize; MAX_RANK],
    /// All the axes, from the one along which bricks follow each other first.
    order: Axes,
}

impl Brick {
    /// A single element. The grid goes along the axes in `first`, and then along the others.
    pub(super) fn new(shape: &[usize], first: &[usize]) -> Self {
        let others = (0..shape.len()).rev().filter(|axis| !first.contains(axis));
        Self {
            shape: std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1)),
            extent: [1; MAX_RANK],
            overlap: [0; MAX_RANK],
            order: first.iter().copied().chain(others).collect(),
        }
    }

    pub(super) fn volume(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| self.extent[axis]).product()
    }

    pub(super) fn len(&self) -> usize {
        self.extent.iter().product()
    }

    pub(super) fn is_whole(&self, axis: usize) -> bool {
        self.extent[axis] == self.shape[axis]
    }

    /// The bricks along an axis.
    pub(super) fn count(&self, axis: usize) -> usize {
        (self.shape[axis] - self.overlap[axis]).div_ceil(self.step(axis))
    }

    /// From one brick to the next.
    fn step(&self, axis: usize) -> usize {
        self.extent[axis] - self.overlap[axis]
    }

    /// The bytes of `operand` that the brick takes in their order, with none left out.
    pub(super) fn span(&self, operand: &Operand) -> usize {
        let whole = operand
            .order
            .iter()
            .take_while(|&&axis| self.is_whole(axis))
            .count();
        operand.size * self.volume(&operand.order[..operand.order.len().min(whole + 1)])
    }

    /// Doubles the extent along the first of `axes` that is not whole, if the result `fits`.
    pub(super) fn grow(&mut self, axes: &[usize], fits: impl Fn(&Self) -> bool) -> bool {
        let Some(&axis) = axes.iter().find(|&&axis| !self.is_whole(axis)) else {
            return false;
        };
        let before = self.extent[axis];
        self.extent[axis] = (2 * before).min(self.shape[axis]);
        let grew = fits(self);
        if !grew {
            self.extent[axis] = before;
        }
        grew
    }

    /// Grows for the operand with the shortest span that can. Each span counts so many times.
    pub(super) fn grow_shortest(
        &mut self,
        operands: &[(&Operand, usize)],
        fits: impl Fn(&Self) -> bool,
    ) -> bool {
        let mut sorted: SmallVec<[_; 4]> = operands.into();
        sorted.sort_by_key(|&(operand, times)| self.span(operand) * times);
        sorted
            .iter()
            .any(|(operand, _)| self.grow(&operand.order, &fits))
    }

    /// Evens out the bricks along each axis, so that the last is not nearly empty, if the result `fits`.
    pub(super) fn balance(&mut self, fits: impl Fn(&Self) -> bool) {
        for axis in 0..MAX_RANK {
            let (extent, even) = (
                self.extent[axis],
                self.shape[axis].div_ceil(self.count(axis)),
            );
            self.extent[axis] = even.next_multiple_of((extent / 4).clamp(1, 16)).min(extent);
            if self.extent[axis] != extent && !fits(self) {
                self.extent[axis] = extent;
            }
        }
    }

    fn grid_axes(&self) -> impl Iterator<Item = usize> {
        self.order
            .iter()
            .copied()
            .filter(|&axis| !self.is_whole(axis))
    }

    /// A corner's distances are those by `strides`.
    pub(super) fn grid(&self, strides: &[&Strides]) -> Grid {
        let mut grid = Grid {
            bricks: 1,
            ..Zeroable::zeroed()
        };
        for (place, axis) in self.grid_axes().enumerate() {
            (grid.bricks, grid.axes) = (grid.bricks * self.count(axis) as u32, grid.axes + 1);
            grid.count[place] = Divisor::new(self.count(axis));
            for (jump, strides) in grid.jump.iter_mut().zip(strides) {
                jump[place] = strides[axis] * self.step(axis) as i64;
            }
        }
        grid
    }

    /// `unit` for each element of `axes`, of which only the last may be cut.
    pub(super) fn length(&self, axes: &[usize], unit: usize) -> Length {
        let whole = (unit * self.volume(axes)) as u32;
        let cut = axes
            .last()
            .and_then(|&axis| Some((axis, self.grid_axes().position(|it| it == axis)?)));
        let Some((axis, place)) = cut else {
            return Length {
                whole,
                last: whole,
                bit: 0,
            };
        };
        let left = self.shape[axis] - (self.count(axis) - 1) * self.step(axis);
        Length {
            whole,
            last: whole / self.extent[axis] as u32 * left as u32,
            bit: 1 << place,
        }
    }

    pub(super) fn sides(&self, axes: &[usize], strides: &Strides, images: &[Pitches]) -> Sides {
        let mut sides = Sides {
            steps: self.volume(axes) as u32,
            ..Zeroable::zeroed()
        };
        let mut axes: Axes = axes
            .iter()
            .copied()
            .filter(|&axis| self.extent[axis] > 1)
            .collect();
        let slowest = axes.pop();
        for axis in slowest.into_iter().chain(axes) {
            sides.side[sides.count as usize] = Side {
                extent: Divisor::new(self.extent[axis]),
                length: self.length(&[axis], 1),
                stride: strides[axis],
                pitch: std::array::from_fn(|image| {
                    images.get(image).map_or(0, |it| it.along[axis] as u32)
                }),
            };
            sides.count += 1;
        }
        sides
    }

    /// How many of the operand's finest axes a run covers.
    fn run_axes(&self, operand: &Operand) -> usize {
        let mut next = operand.size as i64;
        let continues = |&&axis: &&usize| {
            let follows = operand.strides[axis] == next;
            next = if self.is_whole(axis) {
                next * self.shape[axis] as i64
            } else {
                0
            };
            follows
        };
        operand.order.iter().take_while(continues).count()
    }

    /// The most bytes by which a run that covers `covered` of its axes starts after a multiple of `unit`.
    fn lead(&self, operand: &Operand, covered: usize, unit: usize) -> usize {
        let (within, outside) = operand.order.split_at(covered);
        let cut = within.last().filter(|&&axis| !self.is_whole(axis));
        let jump = cut.map(|&axis| operand.strides[axis] * self.step(axis) as i64);
        let steps = outside
            .iter()
            .map(|&axis| operand.strides[axis])
            .chain(jump);
        let period = 1
            << steps
                .fold(unit as i64, |all, step| all | step)
                .trailing_zeros();
        unit - period + operand.address as usize % period
    }
}
