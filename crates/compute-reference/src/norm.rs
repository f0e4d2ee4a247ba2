use compute_core::op::{Norm, NormKind};
use compute_core::{Result, Scalar};

use crate::memory::{HostCall, collect, floats, parameter, store};

pub(crate) fn supports(op: &Norm) -> bool {
    matches!(op.kind(), NormKind::Layer | NormKind::Rms)
}

pub(crate) fn run(op: &Norm, call: &mut HostCall<'_>) -> Result<()> {
    let centred = op.kind() == NormKind::Layer;
    let mut values = collect(floats(call, op.x()))?;
    if let (Some(residual), Some(sum)) = (op.residual(), op.sum()) {
        for (value, addend) in values.iter_mut().zip(floats(call, residual)) {
            *value = Scalar::Float(*value + addend).cast(sum.dtype()).to_f64();
        }
        store(call, sum, values.iter().copied());
    }
    let weight = parameter(call, op.weight(), op.width(), 1.0)?;
    let bias = parameter(call, op.bias(), op.width(), -0.0)?;
    for row in values.chunks_mut(op.width()) {
        normalise(row, centred, op.eps());
        for (value, (weight, bias)) in row.iter_mut().zip(weight.iter().zip(&bias)) {
            *value = *value * weight + bias;
        }
    }
    store(call, op.y(), values);
    Ok(())
}

fn normalise(row: &mut [f64], centred: bool, eps: f64) {
    if !row.iter().all(|x| x.is_finite()) {
        return row.fill(f64::NAN);
    }
    // A power of two, so that scaling is exact. It keeps the squares of f64 data finite.
    let huge = row.iter().any(|x| x.abs() > 1e100);
    let scale = if huge { libm::exp2(-600.0) } else { 1.0 };
    row.iter_mut().for_each(|x| *x *= scale);
    let width = row.len() as f64;
    if centred {
        // Differences from one element are exact where the mean dwarfs the deviation.
        let first = row[0];
        let mean = row.iter().map(|x| x - first).sum::<f64>() / width;
        row.iter_mut().for_each(|x| *x = (*x - first) - mean);
    }
    let mean_square = row.iter().map(|x| x * x).sum::<f64>() / width;
    let deviation = libm::hypot(mean_square.sqrt(), eps.sqrt() * scale);
    row.iter_mut().for_each(|x| *x /= deviation);
}
