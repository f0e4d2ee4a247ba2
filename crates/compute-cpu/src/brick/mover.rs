//! Copies a box that fits the cache from one layout to another.

use compute_core::{DType, MAX_RANK};

use super::channels;
use super::walk::{Axis, NO_AXIS, Walk};
use crate::line::{fill, with_bits};
use crate::simd::{CACHE_LINE, Isa, SQUARE_BYTES, prefetch, transpose_square};

/// It follows the side whose elements lie further apart, so as to use up each of its cache lines at
/// once. The other side should be compact.
///
/// # Safety
/// The box is valid for reads at `from`, and at `to` it is distinct elements that are the caller's.
pub(crate) unsafe fn copy_box(isa: Isa, dtype: DType, from: *const u8, to: *mut u8, axes: &[Axis]) {
    let spread = |stride: fn(&Axis) -> isize| -> usize {
        axes.iter()
            .map(|axis| (axis.len - 1) * stride(axis).unsigned_abs())
            .sum()
    };
    let walk = match 2 * spread(|axis| axis.from) > spread(|axis| axis.to) {
        true => Walk::new(axes, |axis| axis.from.unsigned_abs()),
        false => Walk::new(axes, |axis| axis.to.unsigned_abs()),
    };
    // SAFETY: the caller's promise is passed on.
    with_bits!(dtype, T => unsafe { copy_as::<T>(isa, from.cast(), to.cast(), walk) })
}

/// # Safety
/// As for [`copy_box`].
unsafe fn copy_as<T: Copy>(isa: Isa, from: *const T, to: *mut T, mut walk: Walk) {
    let side = SQUARE_BYTES / size_of::<T>();
    let written = walk.find(|axis| axis.to == 1 && axis.len >= side);
    let read = walk.find(|axis| axis.from == 1 && axis.len >= side);
    // SAFETY: each way visits the elements of the box, and no others.
    unsafe {
        if let Some(run) = walk.find(|axis| axis.from == 1 && axis.to == 1) {
            let bytes = walk.take(run).len * size_of::<T>();
            walk.scale(size_of::<T>());
            copy_runs(from.cast(), to.cast(), &walk, bytes);
        } else if let Some(run) = written.filter(|&run| walk.axis(run).from == 0) {
            let len = walk.take(run).len;
            walk.each(from, to, |from, to| {
                if len > 64 * side {
                    return fill(std::slice::from_raw_parts_mut(to, len), *from);
                }
                let values = [*from; SQUARE_BYTES];
                each_square(len, side, |at| {
                    to.offset(at)
                        .copy_from_nonoverlapping(values.as_ptr(), side)
                });
            });
        } else if let Some((read, written)) = read.zip(written) {
            let (outer, inner) = (walk.take(read.max(written)), walk.take(read.min(written)));
            match read < written {
                true => walk.each(from, to, |from, to| {
                    transpose::<T, true>(from, to, outer, inner)
                }),
                false => walk.each(from, to, |from, to| {
                    transpose::<T, false>(from, to, outer, inner)
                }),
            }
        } else if !channels::try_copy(isa, from, to, &mut walk) {
            let line = walk.take(walk.find(|axis| axis.len >= 16).unwrap_or(walk.longest()));
            walk.each(from, to, |from, to| {
                let copy = |from: *const T, to: *mut T, index: isize| {
                    *to.offset(index * line.to) = *from.offset(index * line.from)
                };
                let (mut from, mut to) = (from, to);
                for _ in 0..line.len / 4 {
                    (0..4).for_each(|index| copy(from, to, index));
                    (from, to) = (
                        from.wrapping_offset(4 * line.from),
                        to.wrapping_offset(4 * line.to),
                    );
                }
                (0..line.len as isize % 4).for_each(|index| copy(from, to, index));
            });
        }
    }
}

/// Sweeps `outer` for one strip of `inner` after another. The side that is dense along `inner`, which
/// is the source if `READS_INNER`, so uses up its cache lines at once, and the other has few open.
///
/// # Safety
/// As for [`copy_box`]. Each side is dense along one axis, and both axes fill a square.
#[inline(always)]
unsafe fn transpose<T, const READS_INNER: bool>(
    from: *const T,
    to: *mut T,
    outer: Axis,
    inner: Axis,
) {
    /// On Zen 5, strips of 32 elements take twice the time where strides are powers of two, and
    /// prefetching this many rows ahead gains up to half.
    const STRIP: usize = 16;
    const AHEAD: isize = 32;
    let side = SQUARE_BYTES / size_of::<T>();
    let (from_stride, to_stride) = if READS_INNER {
        (outer.from, inner.to)
    } else {
        (inner.from, outer.to)
    };
    let is_far = READS_INNER && from_stride.unsigned_abs() * size_of::<T>() > 4 * CACHE_LINE;
    let prefetched_rows = if is_far { side } else { 0 };
    let mut done = 0;
    while done < inner.len {
        let start = done.min(inner.len - side);
        let squares = ((inner.len - start) / side).min((STRIP / side).max(2));
        each_square(outer.len, side, |at| {
            let mut from = from.wrapping_offset(start as isize * inner.from + at * outer.from);
            let mut to = to.wrapping_offset(start as isize * inner.to + at * outer.to);
            for row in (AHEAD..).take(prefetched_rows) {
                let later = from.wrapping_offset(row * from_stride);
                for line in 0..(STRIP * size_of::<T>()).div_ceil(CACHE_LINE) {
                    prefetch(later.wrapping_byte_add(line * CACHE_LINE));
                }
                prefetch(later.wrapping_add(squares * side - 1));
            }
            for _ in 0..squares {
                // SAFETY: the square is inside the box.
                unsafe { transpose_square(from, from_stride, to, to_stride) };
                from = from.wrapping_offset(side as isize * inner.from);
                to = to.wrapping_offset(side as isize * inner.to);
            }
        });
        done = start + squares * side;
    }
}

/// Covers `len` with pieces of `side`, of which the last may overlap the one before.
#[inline(always)]
fn each_square(len: usize, side: usize, visit: impl Fn(isize)) {
    let (mut start, last) = (0, len - side);
    loop {
        visit(start.min(last) as isize);
        if start >= last {
            return;
        }
        start += side;
    }
}

/// Evaluates `$body` with `$SIZE` and `$MOVES` as [`copy_run`] wants them for `$bytes`, which are not
/// 0. A short run is one move, or two that overlap, which cost far less than a call.
macro_rules! with_moves {
    ($bytes:expr, $SIZE:ident, $MOVES:ident => $body:expr) => {
        with_moves!($bytes, $SIZE, $MOVES => $body;
            1 => 1 1, 2 => 2 1, 3 => 2 2, 4 => 4 1, 5..8 => 4 2, 8 => 8 1, 9..16 => 8 2, 16 => 16 1,
            17..32 => 16 2, 32 => 32 1, 33..=64 => 32 2, 65..=128 => 64 2, _ => 0 0)
    };
    ($bytes:expr, $SIZE:ident, $MOVES:ident => $body:expr; $($case:pat => $size:literal $moves:literal),*) => {
        match $bytes {
            $($case => {
                const $SIZE: usize = $size;
                const $MOVES: usize = $moves;
                $body
            })*
        }
    };
}
pub(crate) use with_moves;

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], and any `MOVES` of `SIZE` cover `bytes` and no more.
#[inline(always)]
pub(crate) unsafe fn copy_run<const SIZE: usize, const MOVES: usize>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        to.copy_from_nonoverlapping(from, if MOVES == 0 { bytes } else { SIZE });
        if MOVES == 2 {
            to.add(bytes - SIZE)
                .copy_from_nonoverlapping(from.add(bytes - SIZE), SIZE);
        }
    }
}

/// # Safety
/// As for [`copy_box`], where each element is a run of `bytes`, and strides are in bytes.
unsafe fn copy_runs(from: *const u8, to: *mut u8, walk: &Walk, bytes: usize) {
    // SAFETY: the caller's promise is passed on.
    with_moves!(bytes, SIZE, MOVES => walk.each(from, to, |from, to| unsafe { copy_run::<SIZE, MOVES>(from, to, bytes) }));
}

/// Asks for the cache lines of a box, whose strides are `from`. The CPU does not foresee short runs.
pub(super) fn prefetch_box(dtype: DType, first: *const u8, axes: &[Axis]) {
    let size = dtype.size() as isize;
    let in_bytes: [Axis; MAX_RANK] = std::array::from_fn(|index| match axes.get(index) {
        Some(&Axis { len, from, .. }) if from != 0 => Axis {
            len,
            from: from * size,
            to: 0,
        },
        _ => NO_AXIS,
    });
    let mut walk = Walk::new(&in_bytes, |axis| axis.from.unsigned_abs());
    let mut last = 0;
    while (1..=last + CACHE_LINE as isize).contains(&walk.axis(0).from) {
        let axis = walk.take(0);
        last += (axis.len as isize - 1) * axis.from;
    }
    walk.each(first, std::ptr::null_mut(), |run, _| {
        let (mut line, end) = (
            run.map_addr(|it| it & !(CACHE_LINE - 1)),
            run.wrapping_offset(last),
        );
        while line <= end {
            prefetch(line);
            line = line.wrapping_add(CACHE_LINE);
        }
    });
}
