use compute_core::op::{Reduce, Reduction};
use compute_core::{Result, Scalar};

use crate::error::unknown;
use crate::memory::{HostCall, collect, floats, parameter, store};

pub(crate) fn supports(op: &Reduce) -> bool {
    definition(op.reduction()).is_some()
}

pub(crate) fn run(op: &Reduce, call: &mut HostCall<'_>) -> Result<()> {
    let reduce = definition(op.reduction()).ok_or_else(|| unknown(op))?;
    let (starts, width, _) = op.x().layout().split_last_axis();
    // A row at a time, since broadcast rows can be far larger than their memory.
    let mut row = parameter(call, None, width, 0.0)?;
    let mut values = floats(call, op.x());
    let results = collect((0..starts.len()).map(|_| {
        row.iter_mut().zip(&mut values).for_each(|(to, x)| *to = x);
        reduce(&row)
    }))?;
    store(call, op.y(), results);
    Ok(())
}

fn definition(reduction: Reduction) -> Option<fn(&[f64]) -> Scalar> {
    Some(match reduction {
        Reduction::Sum => |row| Scalar::Float(row.iter().sum()),
        Reduction::Mean => |row| Scalar::Float(row.iter().sum::<f64>() / row.len() as f64),
        Reduction::Max => |row| Scalar::Float(row[argmax(row)]),
        Reduction::ArgMax => |row| Scalar::Int(argmax(row) as i64),
        _ => return None,
    })
}

pub(crate) fn argmax(row: &[f64]) -> usize {
    let first_largest = |best, index| if row[index] > row[best] { index } else { best };
    let first_nan = row.iter().position(|x| x.is_nan());
    first_nan.unwrap_or_else(|| (0..row.len()).fold(0, first_largest))
}
