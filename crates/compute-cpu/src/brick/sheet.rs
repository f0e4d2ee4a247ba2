//! Many rows side by side, for ops along an axis that is strided or short.
//!
//! A *sheet* is some whole rows, each of which is a *column* of it. It is read in bricks, whose
//! lines hold one term of every column after another, so a kernel gives each column a vector lane.
//! A narrow sheet would leave lanes idle, so its columns get several each, which are merged in the end.

use std::ops::Range;

use compute_core::{Layout, Result};

use super::arrange::follow_memory;
use super::shape::{Brick, Bricks};
use crate::parallel;

/// Enough lanes that a loop over them is nearly all whole vectors.
const LANES: usize = 512;
/// The fewest terms for a lane, to pay for merging it.
const LANE_TERMS: usize = 8;

/// Where the columns are runs of this many bytes, a brick is one term of each, and is read in place.
const LONG_RUN: usize = 2048;
/// The most columns of such a sheet, times their size up to 4 bytes.
const WIDEST: usize = 8192;

pub(crate) struct Sheets {
    bricks: Bricks,
    term_axes: usize,
    terms: usize,
}

impl Sheets {
    /// Rearranges layouts of one shape, whose last `term_axes` run along a row, for the sheets'
    /// bricks. The first is the one to follow. The rest is as for [`Bricks::new`].
    pub fn arrange(
        layouts: &mut [Layout],
        term_axes: usize,
        size: usize,
        least: usize,
    ) -> Result<Self> {
        let kept = layouts[0].rank() - term_axes;
        let part = |layout: &Layout| {
            Layout::new(
                layout.offset(),
                &layout.shape()[..kept],
                &layout.strides()[..kept],
            )
        };
        let mut starts = layouts.iter().map(part).collect::<Result<Vec<_>>>()?;
        follow_memory(&mut starts, 0)?;
        for (layout, starts) in layouts.iter_mut().zip(&starts) {
            let shape = [&layout.shape()[kept..], starts.shape()].concat();
            let strides = [&layout.strides()[kept..], starts.strides()].concat();
            *layout = Layout::new(layout.offset(), &shape, &strides)?;
        }
        let (shape, last) = (layouts[0].shape(), layouts[0].rank().saturating_sub(1));
        let has_runs = layouts
            .iter()
            .all(|it| matches!(it.strides().last(), Some(0 | 1)));
        let mut bricks;
        let is_one_brick = least > 1 && least == shape[0];
        if !is_one_brick && last >= term_axes && has_runs && shape[last] * size.min(4) >= LONG_RUN {
            bricks = Bricks::in_order(shape, shape[last].min(WIDEST / size.min(4)));
            // With one lane for each column, where the cuts fall has no effect on the bits.
            let threads = parallel::threads_for(layouts[0].len() as f32 * 0.1);
            bricks.cut_finer(term_axes..last + 1, 2 * threads - 1, 256);
        } else {
            bricks = Bricks::new(layouts, size, least);
        }
        Ok(Self {
            bricks,
            term_axes,
            terms: shape[..term_axes].iter().product(),
        })
    }

    /// Like [`Sheets::arrange`], for an op that reads its rows, the last axis, more than once.
    pub fn arrange_for_passes(layouts: &mut [Layout]) -> Result<Self> {
        // Short rows are staged once. Long ones are in sheets that are narrow enough to share out.
        let width = layouts[0].shape()[layouts[0].rank() - 1];
        Self::arrange(
            layouts,
            1,
            size_of::<f32>(),
            if width <= 128 { width } else { 16 },
        )
    }

    /// Whether the rows of these layouts, which have one shape, are better taken side by side.
    pub fn suit<'a>(layouts: impl IntoIterator<Item = &'a Layout>, short: usize) -> bool {
        layouts.into_iter().any(|layout| {
            let mut axes = layout.shape().iter().zip(layout.strides());
            let Some((&width, stride)) = axes.next_back() else {
                return false;
            };
            let is_finer = |(&size, other): (&usize, &isize)| {
                size > 1 && *other != 0 && other.abs() < stride.abs()
            };
            layout.len() >= 1024 && (width < short || axes.any(is_finer))
        })
    }

    fn column_axes(&self) -> Range<usize> {
        self.term_axes..self.bricks.axes().end
    }

    /// The most lanes of a sheet, and the most elements of one of its bricks.
    pub fn most_lanes_and_elements(&self) -> (usize, usize) {
        let columns = self.bricks.step(self.column_axes());
        (columns.max(LANES), self.bricks.most_elements())
    }

    /// Shares the sheets out among threads. Each call of `task` gets some of them.
    pub fn share(
        &self,
        nanos_per_element: f32,
        task: &(dyn Fn(Share<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let elements = self.terms * self.bricks.step(self.column_axes());
        let (count, nanos) = (
            self.bricks.count(self.column_axes()),
            elements as f32 * nanos_per_element,
        );
        parallel::each_range(count, nanos, &|numbers| task(Share { of: self, numbers }))
    }
}

/// One task's sheets.
pub(crate) struct Share<'a> {
    of: &'a Sheets,
    numbers: Range<usize>,
}

impl Share<'_> {
    pub fn each(self, visit: &mut dyn FnMut(&Sheet<'_>) -> Result<()>) -> Result<()> {
        let Self { of, numbers } = self;
        let most_copies = of.bricks.step(0..of.term_axes).min(of.terms / LANE_TERMS);
        of.bricks.each_along(
            of.column_axes(),
            &Brick::FIRST_ELEMENT,
            numbers,
            &mut |first_terms, next| {
                let columns = first_terms.len();
                visit(&Sheet {
                    of,
                    first_terms,
                    next,
                    columns,
                    lanes: columns << (LANES / columns).min(most_copies).max(1).ilog2(),
                })
            },
        )
    }
}

pub(crate) struct Sheet<'a> {
    of: &'a Sheets,
    /// The first term of each column.
    pub first_terms: &'a Brick,
    next: Option<&'a Brick>,
    pub columns: usize,
    /// Element `i` of a brick belongs to lane `i % lanes`, and lane `i` to column `i % columns`.
    pub lanes: usize,
}

impl Sheet<'_> {
    pub fn is_one_brick(&self) -> bool {
        self.of.bricks.step(0..self.of.term_axes) == self.of.terms
    }

    /// Shows `visit` each brick in order, with the one that is likely to follow.
    #[inline]
    pub fn each_brick(
        &self,
        mut visit: impl FnMut(&Brick, Option<&Brick>) -> Result<()>,
    ) -> Result<()> {
        let (bricks, axes) = (&self.of.bricks, 0..self.of.term_axes);
        let after = self.next.map(|next| bricks.at(axes.clone(), next, 0));
        bricks.each_along(
            axes.clone(),
            self.first_terms,
            0..bricks.count(axes),
            &mut |brick, next| visit(brick, next.or(after.as_ref())),
        )
    }

    /// Merges each column's lanes into its first.
    #[inline(always)]
    pub fn merge<T: Copy>(&self, lanes: &mut [T], merged: impl Fn(T, T) -> T) {
        let mut len = self.lanes;
        while len > self.columns {
            len /= 2;
            let (low, high) = lanes.split_at_mut(len);
            for (low, &high) in low.iter_mut().zip(&*high) {
                *low = merged(*low, high);
            }
        }
    }

    /// Copies each column's first lane to its others.
    pub fn spread<T: Copy>(&self, lanes: &mut [T]) {
        let mut len = self.columns;
        while len < self.lanes {
            lanes.copy_within(..len, len);
            len *= 2;
        }
    }
}
