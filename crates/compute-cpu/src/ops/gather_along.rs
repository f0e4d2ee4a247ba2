//! Elements or slices read from along any axis of a table.

use compute_core::op::GatherAlong;
use compute_core::{Layout, Result};

use super::elementwise::COPY_NANOS;
use super::indices::IndexCheck;
use super::lines::in_order_of_output;
use crate::brick::{Brick, Bricks, Stage, StageMut, copy_run, with_moves};
use crate::dtypes::{is_index, is_stored, share};
use crate::line::with_bits;
use crate::number::Number;
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::{Isa, prefetch};
use crate::view::{Call, Input, Operands, Output};
use crate::walk::axis_from_end;

const INDEX_NANOS: f32 = 1.0;
/// The most indices of a brick, and the bytes of the output at which it has enough.
const INDICES: usize = 4096;
const BYTES: usize = 64 << 10;
/// A table whose axis spans more bytes is not in a cache, and is prefetched this many slices ahead.
/// On Zen 5 that doubles the speed, where for a smaller one it loses a third.
const CACHED: usize = 16 << 20;
const AHEAD: usize = 48;
/// How many bytes of the output to prefetch ahead of wide slices, whose many stores would wait.
const OUTPUT_AHEAD: usize = 4096;

pub(super) fn supports(op: &GatherAlong) -> bool {
    share(is_stored, [op.table(), op.y()]) && is_index(op.indices().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a GatherAlong, call: &mut Call<'a>) -> Result<()> {
    let (table, indices) = (call.view(op.table())?, call.view(op.indices())?);
    gather(
        isa,
        [table, indices],
        op.axis(),
        op.padding(),
        call.view_mut(op.y())?,
    )
}

/// `indices` has the shape of `y`.
pub(super) fn gather(
    isa: Isa,
    [table, indices]: [Input<'_>; 2],
    axis: usize,
    padding: Option<i64>,
    y: Output<'_>,
) -> Result<()> {
    let check = IndexCheck::new(table.layout().shape()[axis], padding);
    let firsts = table
        .layout()
        .narrow(axis, 0, 1)?
        .broadcast_to(y.layout().shape())?;
    // SAFETY: these are the elements that an index of 0 would choose.
    let firsts = unsafe { table.with_layout(&firsts) };
    let [firsts, mut chosen, results, _] = in_order_of_output(&[firsts, indices], y)?;

    // A *slice* is the elements that one index chooses, where they are a run on both sides.
    let has_slices = [firsts, chosen, results].map(|it| axis_from_end(&it, 0).1) == [1, 0, 1];
    let (index_axes, mut width) = (results.rank() - usize::from(has_slices), 1);
    if has_slices {
        (chosen, width, _) = chosen.split_last_axis();
    }
    let size = y.dtype().size();
    let stride = table.layout().strides()[axis] * size as isize;
    let slices = Slices {
        check: &check,
        len: table.layout().shape()[axis],
        stride,
        bytes: width * size,
        prefetches: table.layout().shape()[axis] * stride.unsigned_abs() > CACHED,
    };
    let bricks = Bricks::in_order(chosen.shape(), (BYTES / slices.bytes).clamp(1, INDICES));
    let nanos = bricks.most_elements() as f32 * (INDEX_NANOS + width as f32 * COPY_NANOS);
    parallel::each_range(bricks.count(bricks.axes()), nanos, &|numbers| {
        // SAFETY: these are the same elements, in another order.
        let (indices, y) = unsafe { (indices.with_layout(&chosen), y.with_layout(&results)) };
        let (mut indices, mut y) = (Stage::new(isa, indices), StageMut::new(isa, y));
        let (mut distances, mut shape) = (Scratch::new(bricks.most_elements())?, None);
        bricks.each(numbers, &mut |brick, _| {
            if shape.replace(*brick.shape()) != Some(*brick.shape()) {
                list_distances(brick, &firsts, size, &mut distances);
            }
            let indices = i64::read(indices.read(brick)?, isa)?;
            let first = table.address(brick.position(&firsts));
            let brick = if has_slices {
                &brick.with(index_axes, 0..width)
            } else {
                brick
            };
            // SAFETY: no other task has this brick, and the distances lead to its first elements.
            unsafe {
                y.write(brick, false, |mut y| {
                    with_bits!(table.dtype(), T => y.write_bits::<T>(|y| {
                        let y = bytemuck::cast_slice_mut(y);
                        if !with_moves!(slices.bytes, SIZE, MOVES => slices.copy::<SIZE, MOVES>(first, &distances, &indices, y)) {
                            slices.clear_missing(&indices, y);
                        }
                    }))
                })
            }
        })
    })?;
    check.report(isa, indices)
}

/// How many bytes each element of a brick lies from its first, in row-major order.
fn list_distances(brick: &Brick, layout: &Layout, size: usize, distances: &mut [isize]) {
    let mut len = 1;
    distances[0] = 0;
    for (&steps, &stride) in brick.shape().iter().zip(layout.strides()).rev() {
        for index in len..len * steps {
            distances[index] = distances[index - len] + stride * size as isize;
        }
        len *= steps;
    }
}

struct Slices<'a> {
    check: &'a IndexCheck,
    len: usize,
    /// In bytes, from what one index chooses to what the next would.
    stride: isize,
    bytes: usize,
    prefetches: bool,
}

impl Slices<'_> {
    /// Says whether every index is in range. The slices of the others are left as they were.
    ///
    /// # Safety
    /// At each of `distances` from `first` is the slice of the table that an index of 0 would choose.
    /// `SIZE` and `MOVES` suit a slice.
    #[inline(never)]
    unsafe fn copy<const SIZE: usize, const MOVES: usize>(
        &self,
        first: *const u8,
        distances: &[isize],
        indices: &[i64],
        y: &mut [u8],
    ) -> bool {
        let (len, stride, bytes) = (
            self.len as u64,
            self.stride,
            if MOVES == 1 { SIZE } else { self.bytes },
        );
        assert!(y.len() == indices.len() * bytes);
        let (distances, y) = (&distances[..indices.len()], y.as_mut_ptr());
        let at = move |slice: usize| {
            let chosen = (indices[slice] as isize).wrapping_mul(stride);
            first
                .wrapping_offset(distances[slice])
                .wrapping_offset(chosen)
        };
        let copy = move |slice: usize| {
            let (to, is_in_range) = (y.wrapping_add(slice * bytes), (indices[slice] as u64) < len);
            if SIZE >= 16 && MOVES == 2 || MOVES == 0 {
                prefetch(to.wrapping_add(OUTPUT_AHEAD));
            }
            if is_in_range {
                // SAFETY: this is a slice and its place in `y`, which never overlaps an input.
                unsafe { copy_run::<SIZE, MOVES>(at(slice), to, bytes) };
            }
            is_in_range
        };
        let leading = if self.prefetches {
            indices.len().saturating_sub(AHEAD)
        } else {
            0
        };
        let mut is_whole = true;
        for slice in 0..leading {
            prefetch(at(slice + AHEAD));
            prefetch(at(slice + AHEAD).wrapping_add(bytes - 1));
            is_whole &= copy(slice);
        }
        for slice in leading..indices.len() {
            is_whole &= copy(slice);
        }
        is_whole
    }

    fn clear_missing(&self, indices: &[i64], y: &mut [u8]) {
        for (&index, slice) in indices.iter().zip(y.chunks_mut(self.bytes)) {
            if self.check.place(index).is_none() {
                slice.fill(0);
            }
        }
    }
}
