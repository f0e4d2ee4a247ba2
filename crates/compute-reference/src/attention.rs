use compute_core::op::{Attention, Operand};
use compute_core::{BadIndex, Result};

use crate::gather::all_in_range;
use crate::memory::{HostCall, collect, floats_from, scalars, store_from};
use crate::softmax::normalise;

pub(crate) fn run(op: &Attention, call: &mut HostCall<'_>) -> Result<()> {
    let lengths = lengths(op, call)?;
    let rows = op.group() * op.queries();
    for kv_head in 0..op.batch() * op.kv_heads() {
        let length = lengths[kv_head / op.kv_heads()].unwrap_or(0);
        let in_use = |operand: &Operand| {
            let size = operand.shape()[3];
            collect(floats_from(call, operand, kv_head * op.keys() * size).take(length * size))
        };
        let (k, v) = (in_use(op.k())?, in_use(op.v())?);
        for row in kv_head * rows..(kv_head + 1) * rows {
            let y = attend(op, call, row, &k, &v)?;
            store_from(call, op.y(), row * op.value_size(), y);
        }
    }
    all_in_range(&lengths)
}

fn lengths(op: &Attention, call: &HostCall<'_>) -> Result<Vec<Result<usize, BadIndex>>> {
    let Some(lengths) = op.lengths() else {
        return collect(std::iter::repeat_n(Ok(op.keys()), op.batch()));
    };
    collect(scalars(call.input(lengths), lengths).map(|given| {
        let length = usize::try_from(given.to_i64()).ok();
        let fitting = length.filter(|&length| length <= op.keys());
        fitting.ok_or(BadIndex::new(given.to_i64(), op.keys()))
    }))
}

/// The result for one row of `q`, given the keys and values in use.
fn attend(
    op: &Attention,
    call: &HostCall<'_>,
    row: usize,
    k: &[f64],
    v: &[f64],
) -> Result<Vec<f64>> {
    let size = op.head_size();
    let q = collect(floats_from(call, op.q(), row * size).take(size))?;
    let visible = op.visible_keys(row % op.queries(), k.len() / size);
    let mut scores = collect(visible.clone().map(|key| {
        let products = q.iter().zip(&k[key * size..]).map(|(q, k)| q * k);
        let z = op.scale() * products.sum::<f64>();
        op.softcap().map_or(z, |cap| cap * libm::tanh(z / cap))
    }))?;
    if let Some(mask) = op.mask() {
        let mask = floats_from(call, mask, row * op.keys() + visible.start);
        scores.iter_mut().zip(mask).for_each(|(z, mask)| *z += mask);
    }
    normalise(&mut scores);

    let mut y = vec![0.0; op.value_size()];
    let values = v.chunks(op.value_size()).skip(visible.start);
    for (&weight, value) in scores.iter().zip(values) {
        if weight != 0.0 {
            y.iter_mut().zip(value).for_each(|(y, v)| *y += weight * v);
        }
    }
    Ok(y)
}
