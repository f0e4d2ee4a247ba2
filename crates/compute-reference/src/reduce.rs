use compute_core::op::{Reduce, Reduction};
use compute_core::{Result, Scalar};

use crate::memory::{collect, floats, store};
use crate::{HostCall, unknown};

pub(crate) fn run(op: &Reduce, call: &mut HostCall<'_>) -> Result<()> {
    let reduce: fn(&[f64]) -> Scalar = match op.reduction() {
        Reduction::Sum => |row| Scalar::Float(row.iter().sum()),
        Reduction::Mean => |row| Scalar::Float(row.iter().sum::<f64>() / row.len() as f64),
        Reduction::Max => |row| Scalar::Float(row[argmax(row)]),
        Reduction::ArgMax => |row| Scalar::Int(argmax(row) as i64),
        other => return Err(unknown(other)),
    };
    let (_, width, _) = op.x().layout().split_last_axis();
    let values = collect(floats(call, op.x()))?;
    store(call, op.y(), values.chunks(width).map(reduce));
    Ok(())
}

fn argmax(row: &[f64]) -> usize {
    let first_largest = |best, index| if row[index] > row[best] { index } else { best };
    let first_nan = row.iter().position(|x| x.is_nan());
    first_nan.unwrap_or_else(|| (0..row.len()).fold(0, first_largest))
}
