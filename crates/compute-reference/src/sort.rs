use std::cmp::Ordering;

use compute_core::op::Sort;
use compute_core::{Result, Scalar};

use crate::memory::{HostCall, collect};

pub(crate) fn run(op: &Sort, call: &mut HostCall<'_>) -> Result<()> {
    let (x, dtype) = (call.input(op.x()), op.x().dtype());
    let (size, index_dtype) = (dtype.size(), op.indices().dtype());
    let mut sources = op.rows(op.x())?.offsets();
    let mut places = (op.rows(op.y())?.offsets()).zip(op.rows(op.indices())?.offsets());
    let len = op.x().shape()[op.axis()];
    for _ in 0..op.y().layout().len() / op.k() {
        let elements = sources.by_ref().take(len).map(|at| &x[at * size..][..size]);
        let mut row = collect(elements.enumerate())?;
        let value = |bytes| Scalar::from_bytes(dtype, bytes).expect("an element is whole");
        row.sort_unstable_by(|&(first, a), &(second, b)| {
            let (a, b) = if op.descending() { (b, a) } else { (a, b) };
            order(value(a), value(b)).then(first.cmp(&second))
        });
        for (&(index, bytes), (y, at)) in row[..op.k()].iter().zip(&mut places) {
            call.output(op.y())[y * size..][..size].copy_from_slice(bytes);
            let index = &Scalar::Int(index as i64).to_bytes(index_dtype)[..index_dtype.size()];
            call.output(op.indices())[at * index.len()..][..index.len()].copy_from_slice(index);
        }
    }
    Ok(())
}

fn order(a: Scalar, b: Scalar) -> Ordering {
    if let (Scalar::Int(a), Scalar::Int(b)) = (a, b) {
        return a.cmp(&b);
    }
    let (a, b) = (a.to_f64(), b.to_f64());
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}
