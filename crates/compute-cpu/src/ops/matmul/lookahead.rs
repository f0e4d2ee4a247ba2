//! Prefetching of the next block, spread over the work on this one.

use super::matrix::Matrix;
use crate::simd::prefetch;

const CACHE_LINE: usize = 64;

/// Walks over a block in memory order, a few cache lines a step.
pub(super) struct Lookahead {
    run: *const u8,
    run_bytes: usize,
    run_stride: isize,
    runs_left: usize,
    offset: usize,
    lines_per_step: usize,
}

impl Lookahead {
    pub const IDLE: Self = Self {
        run: std::ptr::null(),
        run_bytes: 0,
        run_stride: 0,
        runs_left: 0,
        offset: 0,
        lines_per_step: 0,
    };

    /// Covers `block` in `steps` steps, unless neither of its axes is dense.
    pub fn new(block: Matrix, steps: usize) -> Self {
        let block = match (block.column_stride, block.row_stride) {
            (1, _) => block,
            (_, 1) => block.transposed(),
            _ => return Self::IDLE,
        };
        let size = block.dtype.size();
        // A run that starts inside a line ends in one line more.
        let run_bytes = block.columns * size + block.first.addr() % CACHE_LINE;
        Self {
            run: block.first,
            run_bytes,
            run_stride: block.row_stride * size as isize,
            runs_left: block.rows,
            offset: 0,
            lines_per_step: (block.rows * run_bytes.div_ceil(CACHE_LINE)).div_ceil(steps),
        }
    }

    /// Prefetches at least this step's share, or all that is left.
    #[inline(always)]
    pub fn step(&mut self) {
        let mut lines = self.lines_per_step;
        while lines > 0 && self.runs_left > 0 {
            prefetch(self.run.wrapping_add(self.offset));
            lines -= 1;
            self.offset += CACHE_LINE;
            if self.offset >= self.run_bytes {
                self.offset = 0;
                self.run = self.run.wrapping_offset(self.run_stride);
                self.runs_left -= 1;
            }
        }
    }
}
