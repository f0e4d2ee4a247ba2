//! Compares results with what the contract allows, element by element.

use compute_core::Result;
use compute_core::op::Operand;

use crate::accuracy::{Accuracy, Standard};
use crate::contract::Allowed;
use crate::deviation::Deviation;
use crate::finding::{Fault, Finding};
use crate::pattern::Mismatches;
use crate::problem::{Problem, operands};
use crate::tensor::{Tensor, show, widen};
use crate::tight::Tight;
use crate::{axes, op};

/// A larger case is judged in slabs, since the reference needs some 100 bytes for each element.
const SLAB_ELEMENTS: usize = 1 << 21;

/// Judges `results`, one for each output of `problem`.
pub(crate) fn judge(
    problem: &Problem,
    results: &[Tensor],
    standard: Standard,
) -> Result<Accuracy, Finding> {
    let mut tallies: Vec<_> = problem.op.outputs().iter().map(Tally::new).collect();
    let mut tight = Tight::default();
    let judged = for_each_slab(problem, results, &mut |slab, results| {
        let family = op::family(&slab.op)?;
        let bounds = family.bounds(slab)?;
        if let Some((start, fault)) = family.joint_fault(&results[0], &bounds[0]) {
            let start = tallies[0].seen + start;
            tallies[0].mismatches.add_joint_fault(start, fault);
        }
        let (start, wide_before) = (tallies[0].seen, tallies[0].accuracy.wide);
        for ((tally, result), bounds) in tallies.iter_mut().zip(results).zip(&bounds) {
            tally.add(result, bounds);
        }
        if standard == Standard::Tight
            && tallies[0].mismatches.first_index().is_none()
            && let Some(limit) = family.limit(slab)?
        {
            let still_wide = tight.add(start, &results[0], &bounds[0], &limit);
            let wide = &mut tallies[0].accuracy.wide;
            *wide = wide_before + ((*wide - wide_before) as f64 * still_wide) as u64;
        }
        Ok(())
    });
    if let Err(error) = judged {
        let explanation = format!("the reference could not run: {error}");
        return Err(Finding {
            explanation,
            ..error.into()
        });
    }
    let wrong = |slot: usize, mut explanation: String, index: Option<usize>| {
        let deviation = Some(tallies[slot].deviation).filter(Deviation::is_telling);
        if let Some(deviation) = deviation {
            explanation += &format!("\n{}", deviation.describe(results[slot].spec.dtype()));
        }
        Finding {
            deviation,
            evidence: index
                .filter(|_| slot == 0)
                .map(|index| (results.to_vec(), index)),
            ..Finding::new(Fault::WrongValues, explanation)
        }
    };
    let mut accuracy = Accuracy {
        tight_share: tight.share(),
        ..Accuracy::default()
    };
    // A later output, such as a norm's `sum`, is what the first is made from, so it is named first.
    for (slot, tally) in tallies.iter().enumerate().rev() {
        if let Some(detail) = tally.mismatches.explain(&|index| inputs_at(problem, index)) {
            return Err(wrong(slot, detail, tally.mismatches.first_index()));
        }
        accuracy.merge(tally.accuracy);
    }
    let y = &problem.op.outputs()[0];
    match tight.explain(y.name(), y.shape(), y.dtype()) {
        Some((detail, index)) => Err(wrong(0, detail, Some(index))),
        None => Ok(accuracy),
    }
}

/// Visits pieces of `problem` that are small enough to judge, in their results' row-major order.
fn for_each_slab(
    problem: &Problem,
    results: &[Tensor],
    visit: &mut dyn FnMut(&Problem, &[Tensor]) -> Result<()>,
) -> Result<()> {
    let op = &problem.op;
    if op.outputs().iter().all(|output| output.layout().is_empty()) {
        return Ok(());
    }
    let mut labels =
        axes::independent(op).filter_map(|label| Some((label, axes::size(op, label)?)));
    let Some((label, size)) = labels.find(|&(_, size)| size > 1) else {
        return visit(problem, results);
    };
    let family = op::family(op)?;
    let mut cut = operands(op).zip(&problem.data);
    let gains = cut.any(|(operand, data)| {
        let footprint = family.footprint(operand, data.as_ref());
        let is_held_once = |axis: usize| {
            let repeats = data
                .as_ref()
                .is_some_and(|data| data.layout().strides()[axis] == 0);
            repeats && footprint < operand.layout().len()
        };
        let axis = axes::axis_of(op, operand, label);
        footprint > SLAB_ELEMENTS && axis.is_some_and(|(axis, _)| !is_held_once(axis))
    });
    if !gains {
        return visit(problem, results);
    }
    for (start, len) in [(0, size / 2), (size / 2, size - size / 2)] {
        let results = axes::narrow_results(op, results, label, start, len)?;
        for_each_slab(&axes::narrow(problem, label, start, len)?, &results, visit)?;
    }
    Ok(())
}

/// The arguments of an element-wise op at a row-major index.
fn inputs_at(problem: &Problem, index: usize) -> Option<String> {
    if !axes::is_elementwise(&problem.op) {
        return None;
    }
    let describe = |(operand, data): (&Operand, &Tensor)| {
        let value = show(operand.dtype(), data.element(index));
        format!("{} = {value}", operand.name())
    };
    let each: Vec<_> = problem.read().map(describe).collect();
    (!each.is_empty()).then(|| each.join(", "))
}

/// What is known of one output so far.
struct Tally<'a> {
    accuracy: Accuracy,
    mismatches: Mismatches<'a>,
    deviation: Deviation,
    /// The elements of the slabs before.
    seen: usize,
}

impl<'a> Tally<'a> {
    fn new(output: &'a Operand) -> Self {
        Self {
            accuracy: Accuracy::default(),
            mismatches: Mismatches::new(output),
            deviation: Deviation::default(),
            seen: 0,
        }
    }

    fn add(&mut self, result: &Tensor, bounds: &[Allowed]) {
        let dtype = result.spec.dtype();
        for (index, (element, &allowed)) in result.elements().zip(bounds).enumerate() {
            let share = allowed.share_used(dtype, element);
            let is_measured = matches!(allowed, Allowed::Near { value, .. }
                if self.deviation.add(widen(dtype, element), value));
            self.accuracy.wide += u64::from(allowed.is_too_wide());
            if share > 1.0 {
                self.deviation.is_partial |= !is_measured;
                self.mismatches
                    .add(self.seen + index, element, allowed, share);
            } else if let Allowed::Near { value, .. } = allowed
                && share > self.accuracy.share
            {
                self.accuracy.share = share;
                self.accuracy.error = (widen(dtype, element) - value).abs();
            }
            match allowed {
                Allowed::Anything => self.accuracy.unjudged += 1,
                _ => self.accuracy.elements += 1,
            }
        }
        self.seen += result.layout().len();
    }
}
