use std::f64::consts::TAU;

use compute_core::op::{Distribution, Random, philox};
use compute_core::{DType, Result};

use crate::error::unknown;
use crate::memory::{HostCall, store};

pub(crate) fn supports(op: &Random) -> bool {
    use Distribution::{Normal, Uniform};
    matches!(op.distribution(), Uniform { .. } | Normal { .. })
}

pub(crate) fn run(op: &Random, call: &mut HostCall<'_>) -> Result<()> {
    let indices = 0..op.y().layout().len() as u64;
    match (op.distribution(), op.uniform_range()) {
        (Distribution::Uniform { .. }, Some(range)) => {
            let values = indices.map(|index| {
                let u = fraction(op, index);
                // The bits are part of the definition, so this one step is not taken in f64.
                let value = match op.y().dtype() {
                    DType::F64 => libm::fma(u, range.span, range.low),
                    _ => libm::fmaf(u as f32, range.span as f32, range.low as f32).into(),
                };
                value.clamp(range.least, range.greatest)
            });
            store(call, op.y(), values);
        }
        (Distribution::Normal { mean, deviation }, _) => {
            let values = indices.map(|index| {
                let (u, v) = (fraction(op, index & !1), fraction(op, index | 1));
                let radius = (-2.0 * libm::log1p(-u)).sqrt();
                let (sin, cos) = libm::sincos(TAU * v);
                mean + deviation * radius * if index % 2 == 0 { cos } else { sin }
            });
            store(call, op.y(), values);
        }
        (other, _) => return Err(unknown(other)),
    }
    Ok(())
}

/// The number in `[0, 1)` that element `index` is made from.
fn fraction(op: &Random, index: u64) -> f64 {
    let block = |per_block| philox(op.seed(), op.first_block().wrapping_add(index / per_block));
    if op.y().dtype() == DType::F64 {
        let words = &block(2)[index as usize % 2 * 2..];
        let bits = u64::from(words[0]) << 32 | u64::from(words[1]);
        (bits >> 11) as f64 / (1u64 << 53) as f64
    } else {
        f64::from(block(4)[index as usize % 4] >> 8) / f64::from(1 << 24)
    }
}
