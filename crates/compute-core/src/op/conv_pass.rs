//! A convolution as kernels take it. A transposed one with stride `s` is `s` ordinary ones along
//! each axis: each *pass* makes every `s`th result, from the taps that can reach it.

use super::conv::Conv;
use super::window::{Sweep, Window, planar};
use crate::{Layout, Result};

/// `y[n, g, o, i, j]` is the sum of `weight[g, o, c, s, t] * x[n, g, c, down(i, s), across(j, t)]`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct ConvPass {
    pub down: Sweep,
    pub across: Sweep,
    pub x: Layout,
    /// It is empty if no tap reaches these results.
    pub weight: Layout,
    pub y: Layout,
}

impl ConvPass {
    /// Its `x` or `y`, or some images of those, with each plane as one row if it can be.
    pub fn flat(layout: &Layout) -> Result<Layout> {
        let shape = layout.shape();
        let rows = [shape[0], shape[1], shape[2], 1, shape[3] * shape[4]];
        Ok(layout.reshape(&rows)?.unwrap_or(*layout))
    }
}

/// The first of some evenly spaced places along an axis, and their distance.
type Spacing = (usize, usize);

impl Conv {
    /// Between them they write `y`, which is not empty, once.
    #[doc(hidden)]
    pub fn passes(&self) -> impl Iterator<Item = Result<ConvPass>> + '_ {
        let [x, weight, y] =
            [self.x(), self.weight(), self.y()].map(|operand| planar(operand.layout()));
        let along = move |axis: usize| {
            let (window, len, outputs) = (
                self.both_windows()[axis],
                x.shape()[2 + axis],
                y.shape()[2 + axis],
            );
            let phases = if self.is_transposed() {
                window.stride.min(outputs)
            } else {
                1
            };
            (0..phases).map(move |phase| match self.is_transposed() {
                true => phase_of(window, len, outputs, phase),
                false => (window.sweep(len, outputs), (0, 1), (0, 1)),
            })
        };
        let pairs = along(0).flat_map(move |down| along(1).map(move |across| [down, across]));
        pairs.map(move |[down, across]| {
            let weight = thinned(&weight, [(down.0.taps, down.1), (across.0.taps, across.1)])?;
            let weight = grouped(&weight, 0, self.groups())?;
            let y = thinned(&y, [(down.0.outputs, down.2), (across.0.outputs, across.2)])?;
            Ok(ConvPass {
                down: down.0,
                across: across.0,
                x: grouped(&x, 1, self.groups())?,
                weight: if self.is_transposed() {
                    weight.transpose(1, 2)?
                } else {
                    weight
                },
                y: grouped(&y, 1, self.groups())?,
            })
        })
    }
}

/// What makes results `phase`, `phase + stride` and so on, with its taps and those results.
fn phase_of(window: Window, len: usize, outputs: usize, phase: usize) -> (Sweep, Spacing, Spacing) {
    let (stride, dilation) = (window.stride as i64, window.dilation as i64);
    let distance = |tap: usize| phase as i64 + window.padding as i64 - tap as i64 * dilation;
    let period = (1..window.size)
        .find(|&taps| taps as i64 * dilation % stride == 0)
        .unwrap_or(window.size);
    let first = (0..period).find(|&tap| distance(tap) % stride == 0);
    let sweep = Sweep {
        len,
        outputs: (outputs - phase).div_ceil(window.stride),
        taps: first.map_or(0, |first| (window.size - first).div_ceil(period)),
        origin: first.map_or(0, |first| distance(first) / stride),
        stride: 1,
        dilation: -(period as i64 * dilation / stride),
    };
    (sweep, (first.unwrap_or(0), period), (phase, window.stride))
}

/// Keeps so many evenly spaced places along each spatial axis.
fn thinned(layout: &Layout, kept: [(usize, Spacing); 2]) -> Result<Layout> {
    let (mut shape, mut strides) = (layout.shape().to_vec(), layout.strides().to_vec());
    let mut offset = layout.offset();
    for (axis, (count, (first, step))) in (2..).zip(kept) {
        offset = offset.wrapping_add_signed(first as isize * strides[axis]);
        shape[axis] = count;
        strides[axis] *= if count > 1 { step as isize } else { 1 };
    }
    Layout::new(offset, &shape, &strides)
}

/// Cuts `axis` in two: the groups, and the places in each.
fn grouped(layout: &Layout, axis: usize, groups: usize) -> Result<Layout> {
    let (mut shape, mut strides) = (layout.shape().to_vec(), layout.strides().to_vec());
    shape[axis] /= groups;
    strides.insert(
        axis,
        if groups > 1 {
            strides[axis] * shape[axis] as isize
        } else {
            0
        },
    );
    shape.insert(axis, groups);
    Layout::new(layout.offset(), &shape, &strides)
}
