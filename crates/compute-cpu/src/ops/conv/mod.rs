//! Convolution. Each of core's passes is a product of the weights with the windows, which are packed
//! a block at a time and never whole; or, for few filters in a group, a loop over the taps.

mod depthwise;
mod direct;
mod product;
mod windows;

use std::ops::Range;

use compute_core::op::{Conv, ConvPass, Sweep, UnaryFunction};
use compute_core::{DType, Result};

use super::planes::dense;
use super::unary::Apply;
use crate::dtypes::{is_float, share, suits};
use crate::fold::RUN;
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Input, Operands, Output};

/// With fewer filters in a group, packing a window costs more than using it does.
const LEAST_FILTERS: usize = 3;
/// A spread grows with the taps, and with this many takes a few MiB.
const MOST_TAPS: usize = 2048;

pub(super) fn supports(op: &Conv) -> bool {
    share(is_float, [op.x(), op.weight(), op.y()]) && suits(op.bias(), op.x())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Conv, call: &mut Call<'a>) -> Result<()> {
    let (inputs, y) = (
        [call.view(op.x())?, call.view(op.weight())?],
        call.view_mut(op.y())?,
    );
    let bias = op.bias().map(|bias| call.view(bias)).transpose()?;
    if y.dtype() == DType::F64 {
        return each_pass::<f64>(isa, op, inputs, bias, y, direct::run);
    }
    each_pass::<f32>(isa, op, inputs, bias, y, |job| {
        match job.down.taps * job.across.taps {
            1..=MOST_TAPS if job.filters >= LEAST_FILTERS => product::run(job),
            1..=MOST_TAPS if job.channels <= RUN => depthwise::run(job),
            _ => direct::run(job),
        }
    })
}

fn each_pass<T: Apply>(
    isa: Isa,
    op: &Conv,
    [x, weight]: [Input<'_>; 2],
    bias: Option<Input<'_>>,
    y: Output<'_>,
    method: fn(&Job<'_, T>) -> Result<()>,
) -> Result<()> {
    let (x, bias) = (
        dense::<T>(isa, x)?,
        bias.map(|bias| dense::<T>(isa, bias)).transpose()?,
    );
    for pass in op.passes() {
        let ConvPass {
            down,
            across,
            weight: of_weight,
            y: of_y,
            ..
        } = pass?;
        let of_y = ConvPass::flat(&of_y)?;
        let [images, groups, filters] = [0, 1, 2].map(|axis| of_y.shape()[axis]);
        // SAFETY: a pass has parts of the operands.
        let (weight, y) = unsafe { (weight.with_layout(&of_weight), y.with_layout(&of_y)) };
        method(&Job {
            isa,
            down,
            across,
            images,
            groups,
            filters,
            channels: of_weight.shape()[2],
            x: &x,
            weight: &dense(isa, weight)?,
            bias: bias.as_deref(),
            activation: op.activation().map(Into::into),
            y,
        })?;
    }
    Ok(())
}

/// One pass. A *pixel* is a place in a plane of the results, counted row by row.
struct Job<'a, T> {
    isa: Isa,
    down: Sweep,
    across: Sweep,
    images: usize,
    groups: usize,
    /// The planes of `y` in a group, and those of `x`.
    filters: usize,
    channels: usize,
    x: &'a [T],
    weight: &'a [T],
    bias: Option<&'a [T]>,
    activation: Option<UnaryFunction>,
    /// Each plane is one row, if it can be.
    y: Output<'a>,
}

impl<T: Apply> Job<'_, T> {
    fn pixels(&self) -> usize {
        self.down.outputs * self.across.outputs
    }

    /// The terms of a result.
    fn depth(&self) -> usize {
        self.channels * self.down.taps * self.across.taps
    }

    /// The image, group and filter of a plane of `y`.
    fn place_of(&self, plane: usize) -> [usize; 3] {
        let matrix = plane / self.filters;
        [
            matrix / self.groups,
            matrix % self.groups,
            plane % self.filters,
        ]
    }

    /// `x` from this plane on.
    fn plane_from(&self, image: usize, group: usize, channel: usize) -> &[T] {
        let plane = (image * self.groups + group) * self.channels + channel;
        &self.x[plane * self.down.len * self.across.len..]
    }

    /// The weights from this filter on.
    fn filters_from(&self, group: usize, filter: usize) -> &[T] {
        &self.weight[(group * self.filters + filter) * self.depth()..]
    }

    /// Turns the sums of some pixels of one plane into results.
    ///
    /// # Safety
    /// No other thread has those pixels.
    unsafe fn finish(
        &self,
        [image, group, filter]: [usize; 3],
        pixels: Range<usize>,
        sums: &mut [T],
    ) -> Result<()> {
        let (isa, width) = (self.isa, self.y.layout().shape()[4]);
        if let Some(bias) = self.bias {
            let bias = bias[group * self.filters + filter];
            vectorize!(isa, V => sums.iter_mut().for_each(|sum| *sum = *sum + bias));
        }
        let mut pixel = pixels.start;
        while pixel < pixels.end {
            let (row, column) = if pixel < width {
                (0, pixel)
            } else {
                (pixel / width, pixel % width)
            };
            let len = (width - column).min(pixels.end - pixel);
            let sums = &mut sums[pixel - pixels.start..][..len];
            // SAFETY: only the caller's pixels of the row are used.
            let mut y = unsafe { self.y.row_at([image, group, filter, row]) };
            let mut y = y.part(column..column + len);
            match self.activation {
                Some(function) => y.write(isa, |y| T::apply(isa, function, sums, y))?,
                None => y.set(isa, sums)?,
            }
            pixel += len;
        }
        Ok(())
    }
}
