use compute_core::op::Sample;
use compute_core::{Result, Scalar};

use crate::memory::{HostCall, collect, floats, parameter, scalars, store};
use crate::reduce::first_extreme;

pub(crate) fn run(op: &Sample, call: &mut HostCall<'_>) -> Result<()> {
    let (_, width, _) = op.x().layout().split_last_axis();
    let mut row = parameter(call, None, width, 0.0)?;
    let mut logits = floats(call, op.x());
    let mut labels = op.labels().map(|it| scalars(call.input(it), it));
    let choices = collect(floats(call, op.draws()).map(|draw| {
        row.iter_mut().zip(&mut logits).for_each(|(to, x)| *to = x);
        let column = choose(op, &mut row, draw);
        let mut choice = Scalar::Int(column as i64);
        for (at, label) in (0..width).zip(labels.iter_mut().flatten()) {
            choice = if at == column { label } else { choice };
        }
        choice
    }))?;
    store(call, op.y(), choices);
    Ok(())
}

fn choose(op: &Sample, row: &mut [f64], draw: f64) -> usize {
    let best = first_extreme(row, std::cmp::Ordering::Greater);
    let largest = row[best];
    if !largest.is_finite() {
        return best;
    }
    let mut total = 0.0;
    for x in row.iter_mut() {
        total += ((*x - largest) / op.temperature()).exp();
        *x = total;
    }
    let running = &*row;
    let reach = |weight: f64| running.partition_point(|&sum| sum < weight || sum == 0.0);
    let last = reach(op.top_p() * total);
    let target = draw.max(0.0) * running[last];
    running.partition_point(|&sum| sum <= target).min(last)
}
