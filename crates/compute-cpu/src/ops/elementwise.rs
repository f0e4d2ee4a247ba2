//! Walks operands of one shape together, in *tiles*: rectangles of the last two axes that stay in
//! the L1 cache. A *band* is the tiles that share their rows.

use std::cmp::Reverse;

use compute_core::{DType, Layout, Result};

use crate::line::{Line, LineMut, with_bits};
use crate::parallel;
use crate::scratch::Scratch;
use crate::simd::prefetch;
use crate::view::{Input, Output};
use crate::walk::{self, axis_from_end};

/// Elements of a tile: three of them as f32 fill three quarters of a 32 KiB cache.
const TILE: usize = 2048;
/// Rows of a tile where an input is transposed: two cache lines of each f32 column.
const TRANSPOSED_ROWS: usize = 32;
/// Shorter rows cost more to set up than strided columns cost to walk.
const SHORT_ROW: usize = 12;

/// Roughly the time to move one f32 from cache to cache, and to set up a line.
pub(super) const COPY_NANOS: f32 = 0.15;
const LINE_NANOS: f32 = 20.0;

/// The most inputs that any op has, and its output.
const MAX_OPERANDS: usize = 4;

type Block<'a, const N: usize> = dyn Fn([Line<'_>; N], LineMut<'_>) -> Result<()> + Sync + 'a;

/// Calls `block` on matching lines of every input and of `y`, which together cover `y` once.
pub(super) fn each_block<const N: usize>(
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &Block<'_, N>,
) -> Result<()> {
    each_tile(inputs, y, nanos_per_element, is_transposed, block)
}

/// Like [`each_block`], but a line is always the input's own memory, and never a copy.
pub(super) fn each_block_uncopied<const N: usize>(
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    block: &Block<'_, N>,
) -> Result<()> {
    each_tile(inputs, y, nanos_per_element, |_| false, block)
}

fn each_tile<const N: usize>(
    inputs: [Input<'_>; N],
    y: Output<'_>,
    nanos_per_element: f32,
    is_transposed: fn(&Layout) -> bool,
    block: &Block<'_, N>,
) -> Result<()> {
    let mut layouts = [*y.layout(); MAX_OPERANDS];
    let layouts = &mut layouts[..=N];
    for (layout, input) in layouts.iter_mut().zip(&inputs) {
        assert!(input.layout().shape() == y.layout().shape());
        *layout = *input.layout();
    }
    simplify(layouts)?;

    let (height, width) = (
        axis_from_end(&layouts[N], 1).0,
        axis_from_end(&layouts[N], 0).0,
    );
    let transposed: [bool; N] = std::array::from_fn(|index| is_transposed(&layouts[index]));
    let least_rows = if transposed.contains(&true) {
        TRANSPOSED_ROWS.min(height)
    } else {
        1
    };
    let tile_columns = width.min(TILE / least_rows);
    let tile_rows = height.min(TILE / tile_columns);
    let (down, across) = (height.div_ceil(tile_rows), width.div_ceil(tile_columns));
    let tiles = walk::count(&layouts[N], 2) * down * across;
    let tile_nanos = tile_rows as f32 * (tile_columns as f32 * nanos_per_element + LINE_NANOS);

    parallel::each_range(tiles, tile_nanos, &|tiles| {
        let turned_len = if transposed.contains(&true) { TILE } else { 0 };
        let mut turned = Scratch::<u64>::new(N * turned_len)?;
        for tile in tiles {
            let (band, left) = (tile / across, tile % across * tile_columns);
            let (matrix, top) = (band / down, band % down * tile_rows);
            let (rows, columns) = (tile_rows.min(height - top), tile_columns.min(width - left));
            let locate = |layout: &Layout, start: *mut u8, dtype: DType| {
                let (row_stride, stride) = (axis_from_end(layout, 1).1, axis_from_end(layout, 0).1);
                let corner = top as isize * row_stride + left as isize * stride;
                let position = walk::start(layout, 2, matrix).wrapping_add_signed(corner);
                let first = start.wrapping_add(position * dtype.size());
                Tile {
                    first,
                    dtype,
                    rows,
                    columns,
                    row_stride,
                    stride,
                }
            };
            let mut spare = turned.chunks_mut(TILE);
            let from: [Tile; N] = std::array::from_fn(|index| {
                let tile = locate(
                    &layouts[index],
                    inputs[index].address(0),
                    inputs[index].dtype(),
                );
                match spare.next().filter(|_| transposed[index]) {
                    // SAFETY: the tile is part of the input.
                    Some(spare) => unsafe { tile.copied_into(spare) },
                    None => tile,
                }
            });
            let to = locate(&layouts[N], y.address(0), y.dtype());
            for row in 0..rows {
                // SAFETY: these are rows of the tiles, and no other task has this tile of `y`.
                unsafe {
                    let lines = from
                        .each_ref()
                        .map(|tile| Line::new(tile.row(row), tile.dtype, columns, tile.stride));
                    block(
                        lines,
                        LineMut::new(to.row(row), to.dtype, columns, to.stride),
                    )?;
                }
            }
        }
        Ok(())
    })
}

struct Tile {
    first: *mut u8,
    dtype: DType,
    rows: usize,
    columns: usize,
    row_stride: isize,
    stride: isize,
}

impl Tile {
    #[inline]
    fn row(&self, row: usize) -> *mut u8 {
        self.first
            .wrapping_offset(row as isize * self.row_stride * self.dtype.size() as isize)
    }

    /// Makes a row-major copy, reading column by column so as to use each cache line up at once.
    ///
    /// # Safety
    /// The tile is valid for reads.
    unsafe fn copied_into(&self, spare: &mut [u64]) -> Self {
        let Self {
            rows,
            columns,
            row_stride,
            stride,
            ..
        } = *self;
        with_bits!(self.dtype, T => {
            let to: &mut [T] = &mut bytemuck::cast_slice_mut(spare)[..rows * columns];
            for column in 0..columns {
                let from = self.first.cast::<T>().wrapping_offset(column as isize * stride);
                // The next tile lies further along the rows.
                let next = from.wrapping_offset(columns as isize * stride);
                prefetch(next);
                prefetch(next.wrapping_offset((rows as isize - 1) * row_stride));
                for row in 0..rows {
                    // SAFETY: the element is part of the tile, which `to` is as large as.
                    unsafe {
                        *to.get_unchecked_mut(row * columns + column) = *from.offset(row as isize * row_stride);
                    }
                }
            }
        });
        Self {
            first: spare.as_mut_ptr().cast(),
            row_stride: columns as isize,
            stride: 1,
            ..*self
        }
    }
}

/// Whether each element of a row is in a cache line of its own, which the next rows share.
fn is_transposed(layout: &Layout) -> bool {
    let ((height, row_stride), (_, stride)) = (axis_from_end(layout, 1), axis_from_end(layout, 0));
    height > 1 && stride.abs() >= 16 && row_stride.abs() < 16
}

/// Merges what axes can be merged, and puts last the two that are best walked together.
fn simplify(layouts: &mut [Layout]) -> Result<()> {
    let y = layouts.len() - 1;
    if !layouts[y].is_contiguous() {
        let mut order: Vec<usize> = (0..layouts[y].rank()).collect();
        order.sort_by_key(|&axis| Reverse(layouts[y].strides()[axis].abs()));
        for layout in layouts.iter_mut() {
            *layout = layout.permute(&order)?;
        }
    }
    Layout::coalesce(layouts);
    let Some(last) = layouts[y].rank().checked_sub(1).filter(|&last| last > 0) else {
        return Ok(());
    };
    let swap = |layouts: &mut [Layout], first, second| {
        layouts.iter_mut().try_for_each(|layout| {
            layout
                .transpose(first, second)
                .map(|swapped| *layout = swapped)
        })
    };
    let strided = layouts
        .iter()
        .find(|layout| layout.strides()[last].abs() >= 16);
    if let Some(dense) =
        strided.and_then(|layout| layout.strides().iter().position(|&stride| stride == 1))
    {
        swap(layouts, dense, last - 1)?;
    }
    let shape = layouts[y].shape();
    if shape[last] < SHORT_ROW && shape[last - 1] > 4 * shape[last] {
        swap(layouts, last - 1, last)?;
    }
    Ok(())
}
