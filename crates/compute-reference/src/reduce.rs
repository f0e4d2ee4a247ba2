use std::cmp::Ordering;

use compute_core::op::{Operand, Reduce, Reduction};
use compute_core::{DType, Result, Scalar};

use crate::compare::order;
use crate::error::unknown;
use crate::memory::{HostCall, collect, scalars, store_elements};

pub(crate) fn supports(op: &Reduce) -> bool {
    definition(op.reduction()).is_some()
}

pub(crate) fn run(op: &Reduce, call: &mut HostCall<'_>) -> Result<()> {
    reduce(op.reduction(), op.x(), op.y(), call)
}

/// Reduces the last axes of `x`, which `y` lacks.
pub(crate) fn reduce(
    reduction: Reduction,
    x: &Operand,
    y: &Operand,
    call: &mut HostCall<'_>,
) -> Result<()> {
    let reduce = definition(reduction).ok_or_else(|| unknown(reduction))?;
    let rows = y.layout().len();
    // A row at a time, since broadcast rows can be far larger than their memory.
    let mut row = collect(std::iter::repeat_n(Scalar::Int(0), x.layout().len() / rows))?;
    let mut values = scalars(call.input(x), x);
    let results = collect((0..rows).map(|_| {
        row.iter_mut().zip(&mut values).for_each(|(to, x)| *to = x);
        element(reduce(&row), y.dtype())
    }))?;
    store_elements(call, y, results);
    Ok(())
}

pub(crate) fn definition(reduction: Reduction) -> Option<fn(&[Scalar]) -> Scalar> {
    Some(match reduction {
        Reduction::Sum => |row| row.iter().copied().fold(Scalar::Int(0), add),
        Reduction::Mean => {
            |row| Scalar::Float(row.iter().map(|x| x.to_f64()).sum::<f64>() / row.len() as f64)
        }
        Reduction::Max => |row| row[first_extreme(row, Ordering::Greater)],
        Reduction::Min => |row| row[first_extreme(row, Ordering::Less)],
        Reduction::ArgMax => |row| Scalar::Int(first_extreme(row, Ordering::Greater) as i64),
        Reduction::ArgMin => |row| Scalar::Int(first_extreme(row, Ordering::Less) as i64),
        _ => return None,
    })
}

pub(crate) fn add(a: Scalar, b: Scalar) -> Scalar {
    match (a, b) {
        (Scalar::Int(a), Scalar::Int(b)) => Scalar::Int(a.wrapping_add(b)),
        _ => Scalar::Float(a.to_f64() + b.to_f64()),
    }
}

/// The bytes of a result, which is rounded or wraps.
pub(crate) fn element(result: Scalar, dtype: DType) -> [u8; 8] {
    match result {
        Scalar::Int(result) => result.to_le_bytes(),
        _ => result.to_bytes(dtype),
    }
}

/// The place of the first NaN, or else of the first value that no other lies `beyond`.
pub(crate) fn first_extreme<T: Copy + Into<Scalar>>(row: &[T], beyond: Ordering) -> usize {
    let better = |best: usize, index: usize| match order(row[index].into(), row[best].into()) {
        Some(found) if found == beyond => index,
        _ => best,
    };
    let first_nan = row.iter().position(|&x| x.into().to_f64().is_nan());
    first_nan.unwrap_or_else(|| (0..row.len()).fold(0, better))
}
