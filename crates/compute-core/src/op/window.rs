//! Windows that slide over *planes*: the one or two spatial axes after batch and channels.

use std::ops::Range;

use super::operand::Operands;
use crate::{Error, Layout, Result, TensorSpec};

/// A window along one spatial axis. No field is past [`Window::MAX`], and only `padding` may be 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// Its *taps*: the elements that it takes.
    pub size: usize,
    /// How far it moves from one result to the next.
    pub stride: usize,
    /// How far it may reach past each end.
    pub padding: usize,
    /// The distance from each tap to the next.
    pub dilation: usize,
}

impl Window {
    /// The largest value of a field.
    pub const MAX: usize = i32::MAX as usize;

    /// Neighbouring elements, with a stride of 1 and no padding.
    pub const fn new(size: usize) -> Self {
        Self {
            size,
            stride: 1,
            padding: 0,
            dilation: 1,
        }
    }

    /// From its first tap to its last.
    pub(super) fn span(self) -> i128 {
        (self.size as i128 - 1) * self.dilation as i128 + 1
    }

    /// The places that it has along `len` elements. With `ceil` the last may overhang the padding,
    /// if it starts before that.
    pub(super) fn places(self, op: &'static str, len: usize, ceil: bool) -> Result<usize> {
        let (stride, padding) = (self.stride as i128, self.padding as i128);
        let room = len as i128 + 2 * padding - self.span() + if ceil { stride - 1 } else { 0 };
        if room < 0 {
            let detail = format!(
                "{self:?} spans {} elements, and so does not fit {len} with their padding",
                self.span()
            );
            return Err(Error::shape(op, detail));
        }
        let starts_outside = ceil && room / stride * stride >= len as i128 + padding;
        Ok((room / stride + i128::from(!starts_outside)) as usize)
    }

    pub(super) fn sweep(self, len: usize, outputs: usize) -> Sweep {
        Sweep {
            len,
            outputs,
            taps: self.size,
            origin: -(self.padding as i64),
            stride: self.stride as i64,
            dilation: self.dilation as i64,
        }
    }
}

/// Checks that `x` has a batch, channels, and `count` spatial axes that are not empty.
pub(super) fn check_planes(op: &'static str, x: &TensorSpec, count: usize) -> Result<()> {
    let (operands, shape) = (Operands::new(op), x.shape());
    operands.check_rank(
        "x",
        x,
        matches!(shape.len(), 3 | 4),
        "a batch, channels and one or two spatial axes",
    )?;
    if shape.len() != 2 + count {
        let detail =
            format!("`x` has shape {shape:?}, but the options are for {count} spatial axes");
        return Err(Error::shape(op, detail));
    }
    operands.check_rank("x", x, !shape[2..].contains(&0), "no empty spatial axis")
}

pub(super) fn check_windows(op: &'static str, x: &TensorSpec, windows: &[Window]) -> Result<()> {
    check_planes(op, x, windows.len())?;
    for window in windows {
        let positive = [window.size, window.stride, window.dilation];
        if positive.contains(&0)
            || positive.into_iter().fold(window.padding, usize::max) > Window::MAX
        {
            let detail = format!(
                "in {window:?}, only the padding may be 0, and nothing past {}",
                Window::MAX
            );
            return Err(Error::argument(op, detail));
        }
    }
    Ok(())
}

/// One value for each of two spatial axes. If there is only one, `first` stands before it.
pub(super) fn both<T: Copy>(first: T, values: &[T]) -> [T; 2] {
    match *values {
        [across] => [first, across],
        _ => [values[0], values[1]],
    }
}

/// An operand of one or two spatial axes, with two.
#[doc(hidden)]
pub fn planar(layout: &Layout) -> Layout {
    let [rows, columns] = both(1, &layout.shape()[2..]);
    let reshaped = layout.reshape(&[layout.shape()[0], layout.shape()[1], rows, columns]);
    reshaped
        .ok()
        .flatten()
        .expect("only an axis of size 1 is added")
}

/// What a window reads along one axis, as kernels take it: for result `o`, tap `t` is at
/// `origin + o * stride + t * dilation`, and is absent unless that is within `len`.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub len: usize,
    pub outputs: usize,
    pub taps: usize,
    pub origin: i64,
    pub stride: i64,
    pub dilation: i64,
}

impl Sweep {
    #[inline]
    pub fn position(&self, output: usize, tap: usize) -> i64 {
        self.origin + output as i64 * self.stride + tap as i64 * self.dilation
    }

    #[inline]
    pub fn source(&self, output: usize, tap: usize) -> Option<usize> {
        usize::try_from(self.position(output, tap))
            .ok()
            .filter(|&at| at < self.len)
    }

    /// The results that have this tap.
    #[inline]
    pub fn reach(&self, tap: usize) -> Range<usize> {
        let steps_to = |at: i64| {
            let distance = (at - self.position(0, tap)).max(0) as u64;
            distance
                .div_ceil(self.stride as u64)
                .min(self.outputs as u64) as usize
        };
        steps_to(0)..steps_to(self.len as i64)
    }

    /// Whether each result reads just the element at its own place.
    pub fn is_identity(&self) -> bool {
        (self.taps, self.origin, self.outputs) == (1, 0, self.len)
            && (self.stride == 1 || self.len == 1)
    }
}
