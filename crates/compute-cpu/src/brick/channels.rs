//! Between pixels of two to four *channels*, side by side, and a plane for each channel. Such rows
//! are too short for a square, but the compiler finds shuffles for them.

use super::walk::{Axis, Walk};
use crate::simd::{Isa, SQUARE_BYTES, vectorize_loop};

/// Copies the box if it is of that kind, and says whether it was.
///
/// # Safety
/// As for [`copy_box`](super::copy_box).
pub(super) unsafe fn try_copy<T: Copy>(
    isa: Isa,
    from: *const T,
    to: *mut T,
    walk: &mut Walk,
) -> bool {
    let is_few = |axis: &Axis| axis.len <= 4 && axis.len * size_of::<T>() < SQUARE_BYTES;
    for joins in [true, false] {
        // The strides among pixels, and among planes.
        let strides = |axis: &Axis| {
            if joins {
                [axis.to, axis.from]
            } else {
                [axis.from, axis.to]
            }
        };
        let Some(channels) = walk.find(|axis| is_few(axis) && strides(axis)[0] == 1) else {
            continue;
        };
        let count = walk.axis(channels).len;
        let Some(pixels) = walk.find(|axis| axis.len >= 32 && strides(axis) == [count as isize, 1])
        else {
            continue;
        };
        let sizes = (walk.axis(pixels).len, strides(&walk.axis(channels))[1]);
        walk.take(channels.max(pixels));
        walk.take(channels.min(pixels));
        // SAFETY: with these two axes, the walk covers the box.
        walk.each(from, to, |from, to| unsafe {
            match count {
                2 if const { size_of::<T>() <= 4 } => copy::<T, 2>(isa, from, to, sizes, joins),
                3 if const { size_of::<T>() <= 4 } => copy::<T, 3>(isa, from, to, sizes, joins),
                _ if const { size_of::<T>() <= 2 } => copy::<T, 4>(isa, from, to, sizes, joins),
                _ => unreachable!("these channels fill a square"),
            }
        });
        return true;
    }
    false
}

/// # Safety
/// One side is `pixels` of `CHANNELS`, and the other as many planes that are `stride` apart.
unsafe fn copy<T: Copy, const CHANNELS: usize>(
    isa: Isa,
    from: *const T,
    to: *mut T,
    (pixels, stride): (usize, isize),
    joins: bool,
) {
    // SAFETY: these are the caller's elements.
    vectorize_loop!(isa, unsafe {
        // As captures, these would be read again after each store.
        let (from, to, pixels, stride) = (from, to, pixels, stride);
        let places = |pixel: usize, channel: usize| {
            [
                (pixel * CHANNELS + channel) as isize,
                channel as isize * stride + pixel as isize,
            ]
        };
        macro_rules! each_pixel {
            ($from:literal => $to:literal) => {
                for pixel in 0..pixels {
                    let values: [T; CHANNELS] =
                        std::array::from_fn(|channel| *from.offset(places(pixel, channel)[$from]));
                    for (channel, value) in values.into_iter().enumerate() {
                        *to.offset(places(pixel, channel)[$to]) = value;
                    }
                }
            };
        }
        if joins {
            each_pixel!(1 => 0)
        } else {
            each_pixel!(0 => 1)
        }
    });
}
