//! Looks for the mistake that would have given a wrong result.

use compute_core::{Layout, Result};

use crate::assemble::Parts;
use crate::contract::{Allowed, round};
use crate::problem::{Problem, operands};
use crate::suspect::Mistake;
use crate::tensor::{Tensor, dense, unravel, widen};
use crate::{axes, op};

/// Each suspect runs the reference, so they are tried on a window of about this many terms.
const WINDOW_COST: u64 = 1 << 21;
/// An op that cannot be cut to this is not diagnosed.
const MOST_COST: u64 = 1 << 24;
/// A suspect matches if it leaves no more than this share of the result's own size unexplained.
const LARGEST_REMAINDER: f64 = 0.02;

/// What the first of `results` matches far better than it does the right one, near its element `index`.
pub(crate) fn likely_cause(
    problem: &Problem,
    results: &[Tensor],
    index: usize,
) -> Result<Option<String>> {
    let (window, got) = around(problem, results, index)?;
    if cost(&window)? > MOST_COST {
        return Ok(None);
    }
    let dtype = results[0].spec.dtype();
    let distance = |got: &[f64], expected: &[f64]| {
        let squares =
            got.iter()
                .zip(expected)
                .map(|(&got, &expected)| match round(expected, dtype) {
                    expected if expected == got || expected.is_nan() => 0.0,
                    _ if got.is_nan() => f64::INFINITY,
                    expected => (got - expected).powi(2),
                });
        squares.sum::<f64>().sqrt()
    };
    let right = expected(&window)?;
    let mut trials = Vec::new();
    for suspect in op::family(&window.op)?.suspects(&window)? {
        // A mistake that the op cannot take is no suspect.
        if let Ok(values) = mistaken(&window, suspect.mistake) {
            trials.push((distance(&got, &values), suspect.what));
        }
    }
    for (place, operand) in operands(&problem.op).enumerate() {
        let (mut problem, mut results) = (problem.clone(), results.to_vec());
        let data = match place.checked_sub(problem.op.inputs().len()) {
            None => problem.data[place].as_mut(),
            Some(slot) => results.first_mut().filter(|_| slot == 0),
        };
        if data.and_then(transpose_in_memory).is_some() {
            let (window, got) = around(&problem, &results, index)?;
            let what = format!(
                "`{}` transposed in memory: rows and columns are mixed up, or it was saved \
                 while not contiguous",
                operand.name()
            );
            trials.push((distance(&got, &expected(&window)?), what));
        }
    }
    // A few elements may be nearer to a suspect by chance.
    let times_nearer = if got.len() < 16 { 30.0 } else { 3.0 };
    let finite = got.iter().filter(|got| got.is_finite());
    let size = finite.map(|got| got * got).sum::<f64>().sqrt();
    let most = (distance(&got, &right) / times_nearer).min(LARGEST_REMAINDER * size);
    let matching = trials.into_iter().filter(|(distance, _)| *distance < most);
    let best = matching.min_by(|first, second| first.0.total_cmp(&second.0));
    Ok(best.map(|(_, what)| what))
}

fn cost(problem: &Problem) -> Result<u64> {
    let lens = operands(&problem.op).map(|operand| operand.layout().len() as u64);
    Ok(lens.fold(op::family(&problem.op)?.products(), u64::max))
}

/// A cheap part of `problem` that holds element `index`, with its values of the first result.
fn around(problem: &Problem, results: &[Tensor], index: usize) -> Result<(Problem, Vec<f64>)> {
    let (mut window, mut results) = (problem.clone(), results.to_vec());
    let y = &problem.op.outputs()[0];
    let places = axes::independent(&problem.op).zip(unravel(index, y.shape()));
    for (axis, (label, place)) in places.enumerate() {
        let step = problem.op.axis(y.name(), axis).step();
        let size = y.shape()[axis] / step;
        let len = size.div_ceil(cost(&window)?.div_ceil(WINDOW_COST).max(1) as usize);
        let start = (place / step).min(size - len);
        results = axes::narrow_results(&window.op, &results, label, start, len)?;
        window = axes::narrow(&window, label, start, len)?;
    }
    Ok((window, results[0].values()))
}

/// The right values of the first output, and NaN where any would do.
fn expected(problem: &Problem) -> Result<Vec<f64>> {
    let dtype = problem.op.outputs()[0].dtype();
    let value = |allowed: &Allowed| match *allowed {
        Allowed::Near { value, .. } | Allowed::Between(value, _) => value,
        Allowed::Bits(bits) => widen(dtype, &bits[..dtype.size()]),
        Allowed::NotFinite | Allowed::Anything => f64::NAN,
    };
    let bounds = op::family(&problem.op)?.bounds(problem)?;
    Ok(bounds[0].iter().map(value).collect())
}

fn mistaken(problem: &Problem, mistake: Mistake) -> Result<Vec<f64>> {
    let mut parts = Parts::of(problem)?;
    match mistake {
        Mistake::Gives(values) => Ok(values),
        Mistake::Option(key, value) => {
            parts.options = parts.options.with(key, value);
            expected(&parts.assemble()?)
        }
        Mistake::Rounds { format, result } => {
            let rounded = |values: Vec<f64>| {
                values
                    .into_iter()
                    .map(|value| format.round(value))
                    .collect::<Vec<_>>()
            };
            for data in parts.list.iter_mut().filter_map(|part| part.data.as_mut()) {
                *data = Tensor::of_values(dense(&data.spec), &rounded(data.values()));
            }
            let values = expected(&parts.assemble()?)?;
            Ok(if result { rounded(values) } else { values })
        }
    }
}

/// Reads dense matrices by columns if they lie by rows, and the other way round.
fn transpose_in_memory(data: &mut Tensor) -> Option<()> {
    let layout = data.layout();
    let mut strides = layout.strides().to_vec();
    let [rows, columns] = layout.shape().last_chunk()?.map(|size| size as isize);
    let last: &mut [isize; 2] = strides
        .last_chunk_mut()
        .filter(|_| rows > 1 && columns > 1)?;
    let orders = [[columns, 1], [1, rows]];
    *last = orders[1 - orders.iter().position(|order| order == last)?];
    *data = data.view(Layout::new(layout.offset(), layout.shape(), &strides).ok()?);
    Some(())
}
