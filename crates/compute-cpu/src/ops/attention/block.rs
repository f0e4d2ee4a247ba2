//! One block of rows, on its way through the keys.

use std::ops::Range;

use compute_core::Result;
use compute_core::op::Attention;

use super::kernel::{self, Matrix};
use super::running::{self, Shaping};
use super::tensors::Tensors;
use crate::scratch::Scratch;
use crate::simd::vectorize;
use crate::walk::pieces;

/// The keys of a tile. With heads of 128, a task's scratch then fits an L2 cache of 512 KiB.
pub(super) const TILE_KEYS: usize = 128;
/// Up to this many rows, their dot products cost less than transposing the keys.
const MOST_DOTTED_ROWS: usize = 6;

pub(super) struct Block<'a> {
    pub tensors: &'a Tensors<'a>,
    pub sequence: usize,
    pub kv_head: usize,
    /// Row `r` is query `r / group` of the group's head `r % group`, so that a block's queries are
    /// near each other, and see much the same keys.
    pub rows: Range<usize>,
    length: usize,
}

impl<'a> Block<'a> {
    /// Enough that fetching and transposing a tile takes under a tenth of the time.
    pub const ROWS: usize = 96;

    pub fn count(op: &Attention) -> usize {
        op.batch() * op.kv_heads() * Self::per_head(op)
    }

    fn per_head(op: &Attention) -> usize {
        (op.group() * op.queries()).div_ceil(Self::ROWS)
    }

    pub fn new(tensors: &'a Tensors<'a>, index: usize) -> Result<Self> {
        let (op, per_head) = (tensors.op, Self::per_head(tensors.op));
        // Later queries see more keys, so they go first, and the threads end on short tasks.
        let (head, first) = (
            index / per_head,
            (per_head - 1 - index % per_head) * Self::ROWS,
        );
        let sequence = head / op.kv_heads();
        Ok(Self {
            tensors,
            sequence,
            kv_head: head % op.kv_heads(),
            rows: first..(first + Self::ROWS).min(op.group() * op.queries()),
            length: tensors.length(sequence)?.unwrap_or(0),
        })
    }

    /// Where `row` is in `q`, `y` and the mask.
    #[inline]
    pub fn place(&self, row: usize) -> [usize; 3] {
        let group = self.tensors.op.group();
        [
            self.sequence,
            self.kv_head * group + row % group,
            row / group,
        ]
    }

    #[inline]
    pub fn visible(&self, row: usize) -> Range<usize> {
        let op = self.tensors.op;
        op.visible_keys(row / op.group(), self.length)
    }

    /// The keys that any of its rows sees.
    pub fn keys(&self) -> Range<usize> {
        self.visible(self.rows.start).start..self.visible(self.rows.end - 1).end
    }

    pub fn state_stride(&self) -> usize {
        running::stride(self.tensors.op.value_size())
    }

    /// Sets `state` to each row's running sums over `keys`.
    pub fn attend(&self, keys: Range<usize>, state: &mut [f32]) -> Result<()> {
        let Tensors { isa, op, .. } = *self.tensors;
        let (rows, size) = (self.rows.len(), op.head_size());
        let state = &mut state[..rows * self.state_stride()];
        let mut state = Matrix::new(state, op.value_size());
        state.rows_mut().for_each(running::start);

        let is_dotted = rows <= MOST_DOTTED_ROWS;
        let mut q = Matrix::scratch(rows, size)?;
        let mut k = Matrix::scratch(TILE_KEYS, size)?;
        let mut v = Matrix::scratch(TILE_KEYS, op.value_size())?;
        let turned_rows = if is_dotted {
            0
        } else {
            size.next_multiple_of(8)
        };
        let mut turned = Matrix::scratch(turned_rows, TILE_KEYS)?;
        let mut scores = Matrix::scratch(rows, TILE_KEYS)?;
        let mut factors = Scratch::new(rows)?;
        for (row, to) in self.rows.clone().zip(q.rows_mut()) {
            kernel::fetch(isa, &self.tensors.q, self.place(row), to, 1)?;
        }

        for tile in pieces(keys.len(), TILE_KEYS) {
            let (first, count) = (keys.start + tile.start, tile.len());
            let place = [self.sequence, self.kv_head, first];
            kernel::fetch(isa, &self.tensors.k, place, k.all_mut(), count)?;
            if is_dotted {
                kernel::dots(isa, q.view(), k.view(), count, scores.view_mut());
            } else {
                kernel::transpose(isa, k.view(), count, turned.view_mut());
                let scores = scores.view_mut().with_width(count);
                kernel::multiply(isa, q.view(), turned.view(), None, scores);
            }
            let each = scores.rows_mut().zip(state.rows_mut()).zip(&mut *factors);
            for (row, ((scores, state), factor)) in self.rows.clone().zip(each) {
                *factor = self.weigh(row, first, &mut scores[..count], state)?;
            }
            kernel::fetch(isa, &self.tensors.v, place, v.all_mut(), count)?;
            let weights = scores.view().with_width(count);
            kernel::multiply(isa, weights, v.view(), Some(&factors), state.view_mut());
        }
        Ok(())
    }

    /// Turns a row's dot products with the keys from `first` on into weights. Returns the factor
    /// of its sums so far.
    #[inline]
    fn weigh(&self, row: usize, first: usize, dots: &mut [f32], state: &mut [f32]) -> Result<f32> {
        let Tensors { isa, op, mask, .. } = *self.tensors;
        let visible = self.visible(row);
        let [start, end] =
            [visible.start, visible.end].map(|key| key.clamp(first, first + dots.len()) - first);
        dots[..start].fill(0.0);
        dots[end..].fill(0.0);
        let mask = mask.map(|mask| {
            mask.row_at(self.place(row))
                .part(first + start..first + end)
        });
        let mask = mask.map(|mask| mask.read(isa)).transpose()?;
        let shaping = Shaping {
            scale: op.scale() as f32,
            softcap: op.softcap().map(|cap| cap as f32),
            mask: mask.as_deref(),
        };
        Ok(running::weigh(isa, &shaping, &mut dots[start..end], state))
    }

    /// Writes the results, given the running sums over all its keys.
    ///
    /// # Safety
    /// Nothing else uses this block's rows of `y`.
    pub unsafe fn finish(&self, state: &[f32]) -> Result<()> {
        let isa = self.tensors.isa;
        for (row, state) in self.rows.clone().zip(state.chunks(self.state_stride())) {
            // SAFETY: the caller has this row to itself.
            let mut y = unsafe { self.tensors.y.row_at(self.place(row)) };
            y.write(isa, |y| vectorize!(isa, V => running::mean(state, y)))?;
        }
        Ok(())
    }
}
