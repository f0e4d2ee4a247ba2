//! Compares results with what the contract allows, element by element.

use compute_core::Result;
use compute_core::op::Operand;

use crate::accuracy::Accuracy;
use crate::contract::Allowed;
use crate::finding::{Fault, Finding};
use crate::pattern::Mismatches;
use crate::problem::{Problem, operands};
use crate::tensor::{Tensor, show, widen};
use crate::{axes, op};

/// A larger case is judged in slabs, since the reference needs some 100 bytes for each element.
const SLAB_ELEMENTS: usize = 1 << 21;

/// Judges `results`, one for each output of `problem`.
pub(crate) fn judge(problem: &Problem, results: &[Tensor]) -> Result<Accuracy, Finding> {
    let mut tallies: Vec<_> = problem.op.outputs().iter().map(Tally::new).collect();
    let judged = for_each_slab(problem, results, &mut |slab, results| {
        let family = op::family(&slab.op)?;
        let bounds = family.bounds(slab)?;
        if let Some((start, fault)) = family.joint_fault(&results[0], &bounds[0]) {
            let start = tallies[0].seen + start;
            tallies[0].mismatches.add_joint_fault(start, fault);
        }
        for ((tally, result), bounds) in tallies.iter_mut().zip(results).zip(&bounds) {
            tally.add(result, bounds);
        }
        Ok(())
    });
    if let Err(error) = judged {
        let detail = format!("the reference could not run: {error}");
        return Err(Finding::new(Fault::Error, detail));
    }
    let mut accuracy = Accuracy::default();
    // A later output, such as a norm's `sum`, is what the first is made from, so it is named first.
    for tally in tallies.iter().rev() {
        if let Some(detail) = tally.mismatches.explain(&|index| inputs_at(problem, index)) {
            return Err(Finding::new(Fault::WrongValues, detail));
        }
        accuracy.merge(tally.accuracy);
    }
    Ok(accuracy)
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
        axes::axis_of(op, operand, label).is_some()
            && family.footprint(operand, data.as_ref()) > SLAB_ELEMENTS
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
        let value = show(operand.dtype(), data.elements().nth(index)?);
        Some(format!("{} = {value}", operand.name()))
    };
    let each: Vec<_> = problem.read().filter_map(describe).collect();
    (!each.is_empty()).then(|| each.join(", "))
}

/// What is known of one output so far.
struct Tally<'a> {
    accuracy: Accuracy,
    mismatches: Mismatches<'a>,
    /// The elements of the slabs before.
    seen: usize,
}

impl<'a> Tally<'a> {
    fn new(output: &'a Operand) -> Self {
        Self {
            accuracy: Accuracy::default(),
            mismatches: Mismatches::new(output),
            seen: 0,
        }
    }

    fn add(&mut self, result: &Tensor, bounds: &[Allowed]) {
        let dtype = result.spec.dtype();
        for (index, (element, &allowed)) in result.elements().zip(bounds).enumerate() {
            let share = allowed.share_used(dtype, element);
            if share > 1.0 {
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
