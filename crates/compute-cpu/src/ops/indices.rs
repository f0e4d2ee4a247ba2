//! Indices along an axis of a table, which may be out of range.

use std::sync::atomic::{AtomicBool, Ordering};

use compute_core::{BadIndex, DType, Result};

use crate::line::{Line, PIECE};
use crate::number::Number;
use crate::simd::Isa;
use crate::view::Input;
use crate::walk::{self, pieces};

/// Lets threads note a bad index in any order, and finds the first one afterwards.
pub(super) struct IndexCheck {
    len: usize,
    padding: Option<i64>,
    has_failed: AtomicBool,
}

impl IndexCheck {
    pub fn new(len: usize, padding: Option<i64>) -> Self {
        Self {
            len,
            padding,
            has_failed: AtomicBool::new(false),
        }
    }

    /// The index, if it is in range.
    #[inline(always)]
    pub fn place(&self, index: i64) -> Option<usize> {
        if self.is_bad(index) {
            self.has_failed.store(true, Ordering::Relaxed);
        }
        self.in_range(index)
    }

    #[inline(always)]
    fn in_range(&self, index: i64) -> Option<usize> {
        usize::try_from(index)
            .ok()
            .filter(|&place| place < self.len)
    }

    #[inline(always)]
    fn is_bad(&self, index: i64) -> bool {
        self.in_range(index).is_none() && Some(index) != self.padding
    }

    pub fn report(&self, isa: Isa, indices: Input<'_>) -> Result<()> {
        if !self.has_failed.load(Ordering::Relaxed) {
            return Ok(());
        }
        for row in indices.rows(0..walk::count(indices.layout(), 1)) {
            for piece in pieces(row.len(), PIECE) {
                let piece = i64::read(row.part(piece), isa)?;
                if let Some(&index) = piece.iter().find(|&&index| self.is_bad(index)) {
                    return Err(BadIndex::new(index, self.len).report());
                }
            }
        }
        Ok(())
    }
}

/// The one of `rows` rows that the index at `position` names, or else that index.
pub(super) fn index_at(
    indices: Line<'_>,
    position: usize,
    rows: usize,
) -> Result<Result<usize, BadIndex>> {
    let one = indices.part(position..position + 1);
    let index = match one.dtype() {
        DType::U32 => one.bits::<u32>()?[0].into(),
        DType::I32 => one.bits::<i32>()?[0].into(),
        _ => one.bits::<i64>()?[0],
    };
    let row = usize::try_from(index).ok().filter(|&row| row < rows);
    Ok(row.ok_or(BadIndex::new(index, rows)))
}
