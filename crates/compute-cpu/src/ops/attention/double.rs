//! f64, a row and a key at a time.

use compute_core::Result;

use super::block::Block;
use super::tensors::Tensors;
use crate::scratch::Scratch;

/// # Safety
/// Nothing else uses this block's rows of `y`.
pub(super) unsafe fn attend(block: &Block<'_>) -> Result<()> {
    let Tensors {
        op,
        q,
        k,
        v,
        mask,
        y,
        ..
    } = block.tensors;
    let mut sums = Scratch::<f64>::new(op.value_size())?;
    for row in block.rows.clone() {
        let place = block.place(row);
        let q = q.row_at(place).bits::<f64>()?;
        let (mut largest, mut total) = (f64::MIN, 0.0);
        sums.fill(0.0);
        for key in block.visible(row) {
            let at = [block.sequence, block.kv_head, key];
            let (k, v) = (k.row_at(at).bits::<f64>()?, v.row_at(at).bits::<f64>()?);
            let mut score = op.scale() * q.iter().zip(&*k).map(|(q, k)| q * k).sum::<f64>();
            if let Some(cap) = op.softcap() {
                score = cap * (score / cap).tanh();
            }
            if let Some(mask) = mask {
                score += mask.row_at(place).part(key..key + 1).bits::<f64>()?[0];
            }
            let factor = (largest - score).min(0.0).exp();
            largest = largest.max(score);
            let weight = (score - largest).exp();
            total = total * factor + weight;
            for (sum, v) in sums.iter_mut().zip(&*v) {
                *sum = *sum * factor + weight * v;
            }
        }
        // SAFETY: the caller has this row to itself.
        unsafe { y.row_at(place) }.write_bits(|y: &mut [f64]| {
            for (y, sum) in y.iter_mut().zip(&*sums) {
                *y = if total == 0.0 { 0.0 } else { sum / total };
            }
        })?;
    }
    Ok(())
}
