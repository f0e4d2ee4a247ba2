//! Walks operands of one shape together, in blocks that stay in the L1 cache.

use std::cmp::Reverse;

use compute_core::{Layout, Result};

use crate::line::{Line, LineMut};
use crate::parallel;
use crate::view::{Input, Output};

/// Elements of a block: three of them as f32 fill three quarters of a 32 KiB cache.
const BLOCK: usize = 2048;
/// Where an input is transposed, each of its elements is in another cache line. The walk then goes
/// by tiles, whose rows use those lines up before they are evicted.
const TILE_ROWS: usize = 32;
const TILE_COLUMNS: usize = 128;
/// What it costs to set up a line, measured in elements of a copy.
const LINE_OVERHEAD: usize = 64;

/// The time to move one f32 from cache to cache.
pub(super) const COPY_NANOS: f32 = 0.15;

/// The most inputs that any op has, and its output.
const MAX_OPERANDS: usize = 4;

/// Calls `block` on matching lines of every input and of `y`, which together cover `y` once.
pub(super) fn each_block<const N: usize>(
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &(dyn Fn([Line<'_>; N], LineMut<'_>) -> Result<()> + Sync),
) -> Result<()> {
    let mut layouts = [*y.layout(); MAX_OPERANDS];
    let layouts = &mut layouts[..=N];
    for (layout, input) in layouts.iter_mut().zip(&inputs) {
        assert!(input.layout().shape() == y.layout().shape());
        *layout = *input.layout();
    }
    simplify(layouts)?;

    let (y_starts, width, y_stride) = layouts[N].rows();
    let rows: [_; N] = std::array::from_fn(|index| layouts[index].rows());
    let height = y_starts.len();
    let transposed = height > 1 && rows.iter().any(|(_, _, stride)| stride.abs() >= 16);
    let tile_columns = width.min(if transposed { TILE_COLUMNS } else { BLOCK });
    let tile_rows = height.min(if transposed {
        TILE_ROWS
    } else {
        BLOCK / tile_columns
    });
    let across = width.div_ceil(tile_columns);
    let tiles = height.div_ceil(tile_rows) * across;
    let tile_nanos = tile_rows as f32
        * (tile_columns as f32 * nanos_per_element + LINE_OVERHEAD as f32 * COPY_NANOS);

    parallel::each_range(tiles, tile_nanos, &|tiles| {
        for tile in tiles {
            let (top, left) = (tile / across * tile_rows, tile % across * tile_columns);
            let len = tile_columns.min(width - left);
            let shift = |start: usize, stride| start.wrapping_add_signed(left as isize * stride);
            let mut starts = rows
                .each_ref()
                .map(|(starts, ..)| starts.offsets().skip(top));
            for y_start in y_starts.offsets().skip(top).take(tile_rows) {
                let lines = std::array::from_fn(|index| {
                    let (input, stride) = (&inputs[index], rows[index].2);
                    let start = starts[index].next().expect("the layouts have one shape");
                    // SAFETY: this is part of a row of the input.
                    unsafe {
                        Line::new(
                            input.address(shift(start, stride)),
                            input.dtype(),
                            len,
                            stride,
                        )
                    }
                });
                let first = y.address(shift(y_start, y_stride));
                // SAFETY: this is part of a row of the output, and no other tile has it.
                block(lines, unsafe {
                    LineMut::new(first, y.dtype(), len, y_stride)
                })?;
            }
        }
        Ok(())
    })
}

/// Puts the axes in the order that the last layout has in memory, and merges what can be merged.
fn simplify(layouts: &mut [Layout]) -> Result<()> {
    if let Some(&y) = layouts.last().filter(|y| !y.is_contiguous()) {
        let mut order: Vec<usize> = (0..y.rank()).collect();
        order.sort_by_key(|&axis| Reverse(y.strides()[axis].abs()));
        for layout in layouts.iter_mut() {
            *layout = layout.permute(&order)?;
        }
    }
    Layout::coalesce(layouts);
    Ok(())
}
