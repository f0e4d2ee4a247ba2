use compute_core::op::Rope;
use compute_core::{Result, Scalar};

use crate::gather::{all_in_range, rows};
use crate::memory::{HostCall, collect, floats, floats_from, scalars, store};

pub(crate) fn run(op: &Rope, call: &mut HostCall<'_>) -> Result<()> {
    let mut values = match op.x() {
        Some(x) => collect(floats(call, x))?,
        None => collect(scalars(call.output(op.y()), op.y()).map(Scalar::to_f64))?,
    };
    let positions = rows(call, op.positions(), op.cos().shape()[0])?;
    let [heads, tokens, size] = [1, 2, 3].map(|axis| op.y().shape()[axis]);
    let pairs = op.cos().shape()[1];
    for (index, head) in values.chunks_mut(size).enumerate() {
        let Ok(position) = positions[index / (heads * tokens) * tokens + index % tokens] else {
            head[..2 * pairs].fill(0.0);
            continue;
        };
        let [cos, sin] = [op.cos(), op.sin()].map(|it| floats_from(call, it, position * pairs));
        for (pair, (cos, sin)) in cos.zip(sin).take(pairs).enumerate() {
            let (first, second) = if op.interleaved() {
                (2 * pair, 2 * pair + 1)
            } else {
                (pair, pairs + pair)
            };
            let (a, b) = (head[first], head[second]);
            (head[first], head[second]) = (a * cos - b * sin, b * cos + a * sin);
        }
    }
    store(call, op.y(), values);
    all_in_range(&positions)
}
