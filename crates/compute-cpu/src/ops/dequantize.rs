use compute_core::op::Dequantize;
use compute_core::{DType, Result};

use crate::line::PIECE;
use crate::parallel;
use crate::quantized::{self, Weights};
use crate::simd::Isa;
use crate::view::{Call, Operands};

/// Roughly the time to write one element to memory.
const WEIGHT_NANOS: f32 = 0.2;

pub(super) fn supports(op: &Dequantize) -> bool {
    quantized::supports(op.format(), op.w())
        && matches!(op.y().dtype(), DType::F16 | DType::BF16 | DType::F32)
}

pub(super) fn run<'a>(isa: Isa, op: &'a Dequantize, call: &mut Call<'a>) -> Result<()> {
    let weights = Weights::new(isa, op.format(), call.view(op.w())?);
    let y = call.view_mut(op.y())?;
    let (n, k) = (op.y().shape()[0], op.y().shape()[1]);
    let per_row = k.div_ceil(PIECE);
    let nanos = k.min(PIECE) as f32 * WEIGHT_NANOS;
    parallel::each_range(n * per_row, nanos, &|pieces| {
        for piece in pieces {
            let (row, start) = (piece / per_row, piece % per_row * PIECE);
            let columns = start..k.min(start + PIECE);
            // SAFETY: only this piece of the row is written, and no other task has it.
            unsafe { y.row(row) }
                .part(columns.clone())
                .write(isa, |y| {
                    weights.dequantize(row..row + 1, columns.clone(), y)
                })?;
        }
        Ok(())
    })
}
