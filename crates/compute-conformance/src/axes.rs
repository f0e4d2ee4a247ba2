//! Cuts a problem along the axes that its op names. [`Axis`] defines a label.

use compute_core::op::{Axis, Operand};
use compute_core::{Layout, Op, Result, TensorSpec};

use crate::assemble::Parts;
use crate::problem::{Part, Problem, operands};
use crate::tensor::Tensor;

/// The axis of `operand` that has `label`, and its elements for each step of the label.
pub(crate) fn axis_of(op: &Op, operand: &Operand, label: usize) -> Option<(usize, usize)> {
    let mut axes = (0..operand.shape().len()).map(|axis| (axis, op.axis(operand.name(), axis)));
    let found = axes.find(|(_, kind)| kind.label() == Some(label));
    found.map(|(axis, kind)| (axis, kind.step()))
}

/// The steps of `label`, if an operand has it.
pub(crate) fn size(op: &Op, label: usize) -> Option<usize> {
    operands(op).find_map(|operand| {
        let (axis, step) = axis_of(op, operand, label)?;
        Some(operand.shape()[axis] / step)
    })
}

/// The size of each label.
pub(crate) fn sizes(op: &Op) -> Vec<usize> {
    (0..).map_while(|label| size(op, label)).collect()
}

/// The labels of the axes that every output starts with, as far as a cut changes no result.
pub(crate) fn independent(op: &Op) -> impl Iterator<Item = usize> {
    (0..).map_while(|axis| {
        let mut labels = op.outputs().iter().map(|output| {
            match (axis < output.shape().len()).then(|| op.axis(output.name(), axis))? {
                Axis::Independent { label, .. } => Some(label),
                _ => None,
            }
        });
        let first = labels.next()??;
        labels.all(|label| label == Some(first)).then_some(first)
    })
}

/// Whether each result depends only on the inputs at its own index.
pub(crate) fn is_elementwise(op: &Op) -> bool {
    let labels: Vec<usize> = independent(op).collect();
    operands(op).all(|operand| {
        let own = (0..operand.shape().len()).map(|axis| op.axis(operand.name(), axis));
        let own = own.map(|axis| axis.label().filter(|_| axis.step() == 1));
        own.eq(labels.iter().copied().map(Some))
    })
}

/// Keeps `len` steps of `label`, from `start` on. Offsets stay, and so does contiguity.
pub(crate) fn narrow(problem: &Problem, label: usize, start: usize, len: usize) -> Result<Problem> {
    change(problem, label, |part, axis, step| {
        let old = *part.placement.layout();
        let mut layout = old.narrow(axis, 0, len * step)?;
        if old.is_contiguous() {
            let dense = layout.to_contiguous();
            layout = Layout::new(old.offset(), dense.shape(), dense.strides())?;
        }
        part.placement = TensorSpec::new(part.placement.dtype(), layout);
        if let Some(data) = &mut part.data {
            *data = data.view(data.layout().narrow(axis, start * step, len * step)?);
        }
        Ok(())
    })
}

/// What [`narrow`] leaves of the `results` of `op`, for an independent label.
pub(crate) fn narrow_results(
    op: &Op,
    results: &[Tensor],
    label: usize,
    start: usize,
    len: usize,
) -> Result<Vec<Tensor>> {
    let cut = |(output, result): (&Operand, &Tensor)| {
        let (axis, step) = axis_of(op, output, label).expect("every output has the label");
        Ok(result.view(result.layout().narrow(axis, start * step, len * step)?))
    };
    op.outputs().iter().zip(results).map(cut).collect()
}

/// Removes a label of size 1.
pub(crate) fn squeeze(problem: &Problem, label: usize) -> Result<Problem> {
    change(problem, label, |part, axis, _| {
        let without = |layout: &Layout| {
            let (mut shape, mut strides) = (layout.shape().to_vec(), layout.strides().to_vec());
            shape.remove(axis);
            strides.remove(axis);
            Layout::new(layout.offset(), &shape, &strides)
        };
        let layout = without(part.placement.layout())?;
        part.placement = TensorSpec::new(part.placement.dtype(), layout);
        if let Some(data) = &mut part.data {
            *data = data.view(without(data.layout())?);
        }
        Ok(())
    })
}

/// Gives `edit` each operand that has `label`, with that axis and its step.
fn change(
    problem: &Problem,
    label: usize,
    edit: impl Fn(&mut Part, usize, usize) -> Result<()>,
) -> Result<Problem> {
    let mut parts = Parts::of(problem)?;
    for (part, operand) in parts.list.iter_mut().zip(operands(&problem.op)) {
        if let Some((axis, step)) = axis_of(&problem.op, operand, label) {
            edit(part, axis, step)?;
        }
    }
    parts.assemble()
}
