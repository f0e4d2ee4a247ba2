use compute_core::Result;
use compute_core::op::Softmax;

use crate::memory::{HostCall, collect, floats, store};

pub(crate) fn run(op: &Softmax, call: &mut HostCall<'_>) -> Result<()> {
    let mut values = collect(floats(call, op.x()).map(|x| op.scale() * x))?;
    if let Some(mask) = op.mask() {
        let pairs = values.iter_mut().zip(floats(call, mask));
        pairs.for_each(|(value, mask)| *value += mask);
    }
    let mut sizes = op.x().shape().iter().rev().copied();
    let (columns, rows) = (sizes.next().unwrap_or(1), sizes.next().unwrap_or(1));
    for (index, row) in values.chunks_mut(columns).enumerate() {
        if op.causal() {
            let visible = (index % rows + 1 + columns).saturating_sub(rows);
            row[visible..].fill(f64::NEG_INFINITY);
        }
        normalise(row);
    }
    store(call, op.y(), values);
    Ok(())
}

pub(crate) fn normalise(row: &mut [f64]) {
    if row.iter().all(|&z| z == f64::NEG_INFINITY) {
        return row.fill(0.0);
    }
    let max = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    row.iter_mut().for_each(|z| *z = libm::exp(*z - max));
    let sum: f64 = row.iter().sum();
    row.iter_mut().for_each(|weight| *weight /= sum);
}
