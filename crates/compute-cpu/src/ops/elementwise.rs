//! Walks operands of one shape together: row by row where that suits them all, and else by bricks.

use compute_core::{Layout, Result};

use super::lines::{
    Block, LINE_NANOS, LONGEST, each_piece_of_rows, in_order_of_output, with_layouts,
};
use crate::brick::{Brick, Bricks, CACHED, Stage, StageMut, working_size};
use crate::line::{Line, with_bits};
use crate::parallel;
use crate::simd::Isa;
use crate::view::{Input, Output};
use crate::walk::axis_from_end;

/// Roughly the time to move one f32 from cache to cache.
pub(super) const COPY_NANOS: f32 = 0.15;
/// Rows of this many bytes are as fast as bricks, which prefetch and call a kernel less often.
const LONG_ROW: usize = 4096;
/// The same for a tensor in the cache whose rows have gaps between them, which bricks would stage.
const LONG_CACHED_ROW: usize = 512;
/// So few rows cost less than setting up bricks.
const FEW_ROWS: usize = 8;
/// The bytes of a piece of a row that is not converted. Shorter pieces leave the memory bus idle.
const LONGEST_UNCONVERTED: usize = 128 << 10;

/// Calls `block` on matching lines of every input and of `y`, which together cover `y` once.
pub(super) fn each_block<const N: usize>(
    isa: Isa,
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &Block<'_, N>,
) -> Result<()> {
    walk(isa, inputs, y, nanos_per_element, block, Staging::Inputs)
}

/// Like [`each_block`], but `block` may read `y`.
pub(super) fn each_block_in_place<const N: usize>(
    isa: Isa,
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &Block<'_, N>,
) -> Result<()> {
    walk(isa, inputs, y, nanos_per_element, block, Staging::All)
}

/// Sets `y` to `x`, which has its dtype.
pub(super) fn copy(isa: Isa, x: Input<'_>, y: Output<'_>) -> Result<()> {
    let block: &Block<'_, 1> =
        &|[x], mut y| with_bits!(x.dtype(), T => y.write_bits::<T>(|y| x.copy_bits(y)));
    walk(isa, [x], y, COPY_NANOS, block, Staging::IsTheOp)
}

/// What a brick's staging reads.
#[derive(Clone, Copy, PartialEq)]
enum Staging {
    Inputs,
    All,
    IsTheOp,
}

fn walk<const N: usize>(
    isa: Isa,
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &Block<'_, N>,
    staging: Staging,
) -> Result<()> {
    let layouts = &in_order_of_output(&inputs, y)?[..=N];
    // SAFETY: these are the same elements, in another order.
    let (inputs, y) = unsafe { with_layouts(inputs, y, layouts) };
    let dtypes = || inputs.iter().map(Input::dtype).chain([y.dtype()]);
    let size = dtypes().map(working_size).max().unwrap_or(1);
    let is_converted = dtypes().any(|dtype| dtype.is_half()) && staging != Staging::IsTheOp;
    if suits_rows(layouts, size, is_converted) {
        let is_copied = is_converted || staging == Staging::All || !has_runs(layouts);
        let longest = if is_copied {
            LONGEST
        } else {
            LONGEST_UNCONVERTED / size
        };
        return each_piece_of_rows(inputs, y, longest, nanos_per_element, block);
    }

    let bricks = Bricks::new(layouts, size, 1);
    let nanos = 5.0 * LINE_NANOS + bricks.most_elements() as f32 * (nanos_per_element + COPY_NANOS);
    parallel::each_range(bricks.count(bricks.axes()), nanos, &|numbers| {
        let (mut inputs, mut y) = (inputs.map(|it| Stage::new(isa, it)), StageMut::new(isa, y));
        bricks.each(numbers, &mut |brick, next| {
            inputs.iter().for_each(|input| _ = input.expect(next));
            if let (Staging::IsTheOp, Some(x)) = (staging, inputs.first_mut()) {
                // SAFETY: no other task has this brick.
                return unsafe { y.copy(brick, x) };
            }
            let lines = read_all(brick, &mut inputs)?;
            // SAFETY: as above.
            unsafe { y.write(brick, staging == Staging::All, |y| block(lines, y)) }
        })
    })
}

/// Whether every row is one run, or one element repeated.
fn has_runs(layouts: &[Layout]) -> bool {
    layouts
        .iter()
        .all(|it| matches!(axis_from_end(it, 0).1, 0 | 1))
}

/// Whether a call of the kernel for each row costs less than bricks would.
fn suits_rows(layouts: &[Layout], size: usize, is_converted: bool) -> bool {
    let (len, width) = (layouts[0].len(), axis_from_end(&layouts[0], 0).0);
    if !has_runs(layouts) {
        return len == width && width <= LONGEST;
    }
    let has_gaps = |layout: &Layout| {
        let [stride, step] = [0, 1].map(|back| axis_from_end(layout, back).1);
        stride != 0 && step != 0 && step != width as isize
    };
    let is_cached_with_gaps = len * size < CACHED && !is_converted && layouts.iter().any(has_gaps);
    let long_row = if is_cached_with_gaps {
        LONG_CACHED_ROW
    } else {
        LONG_ROW
    };
    len <= FEW_ROWS * width || width * size >= long_row
}

#[inline]
fn read_all<'a, const N: usize>(
    brick: &Brick,
    inputs: &'a mut [Stage<'_>; N],
) -> Result<[Line<'a>; N]> {
    let mut lines = [Line::EMPTY; N];
    for (line, input) in lines.iter_mut().zip(inputs) {
        *line = input.read(brick)?;
    }
    Ok(lines)
}
