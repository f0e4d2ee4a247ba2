//! Shares the output out among threads.

use std::ops::Range;

/// The most rows and elements of a tile. They bound the f32 copy of it that is kept when the output
/// is strided or of a half type.
pub(super) const LARGEST: [usize; 2] = [2048, 1 << 20];
/// The same for a deep product, which keeps four times the bytes for each element.
pub(super) const LARGEST_DEEP: [usize; 2] = [512, 1 << 18];
/// Whole register tiles, and whole cache lines of the output.
const ROW_STEP: usize = 6;
const COLUMN_STEP: usize = 64;

/// Half of this many columns are still computed within a few percent of full speed.
const LARGE_TILE: usize = 256;

pub(super) struct Tiling {
    rows: Cut,
    columns: Cut,
}

/// An axis in nearly equal parts, which start at multiples of `step`.
struct Cut {
    len: usize,
    step: usize,
    parts: usize,
}

impl Cut {
    fn new(len: usize, step: usize, longest: usize) -> Self {
        Self {
            len,
            step,
            parts: len.div_ceil(longest),
        }
    }

    fn steps(&self) -> usize {
        self.len.div_ceil(self.step)
    }

    fn part_len(&self) -> usize {
        self.len / self.parts
    }

    fn part(&self, index: usize) -> Range<usize> {
        let (each, extra) = (self.steps() / self.parts, self.steps() % self.parts);
        let edge = |index: usize| index * each + index.min(extra);
        edge(index) * self.step..self.len.min(edge(index + 1) * self.step)
    }
}

impl Tiling {
    /// Tiles for each of `batch` outputs of `rows` by `columns`: `least_tasks` in all if they stay
    /// large enough, and in any case enough to keep `threads` busy.
    pub fn new(
        batch: usize,
        [rows, columns]: [usize; 2],
        [max_rows, max_elements]: [usize; 2],
        threads: usize,
        least_tasks: usize,
    ) -> Self {
        let rows = Cut::new(rows, ROW_STEP, max_rows);
        let columns = Cut::new(columns, COLUMN_STEP, max_elements / rows.part_len());
        let mut tiling = Self { rows, columns };
        loop {
            let tasks = batch * tiling.len();
            let Self { rows, columns } = &mut tiling;
            // Every cut across the rows packs B once more, while one between columns only reads A
            // again, so tiles are left twice as tall as wide.
            let size = columns.part_len().max(rows.part_len() / 2);
            if is_balanced(tasks, threads) && (tasks >= least_tasks || size < LARGE_TILE) {
                return tiling;
            }
            let can_cut_rows = rows.part_len() >= 8 * ROW_STEP;
            if columns.parts < columns.steps() && (!can_cut_rows || size == columns.part_len()) {
                columns.parts += 1;
            } else if can_cut_rows {
                rows.parts += 1;
            } else {
                return tiling;
            }
        }
    }

    pub fn len(&self) -> usize {
        self.rows.parts * self.columns.parts
    }

    /// The rows and columns of a tile.
    pub fn tile(&self, index: usize) -> (Range<usize>, Range<usize>) {
        (
            self.rows.part(index / self.columns.parts),
            self.columns.part(index % self.columns.parts),
        )
    }
}

/// Whether no thread would sit idle for more than a tenth of the time.
fn is_balanced(tasks: usize, threads: usize) -> bool {
    10 * tasks >= 9 * tasks.next_multiple_of(threads)
}
