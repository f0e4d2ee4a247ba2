//! Which axes of an op's operands belong together, so that a case can be cut along them.
//!
//! A label names an axis of the computation. Those of the output have its axes' numbers; an axis
//! that is summed over comes after them.

use compute_core::{Layout, Op, Result, TensorSpec};

use crate::Case;
use crate::case::{Part, operands};

/// The label of an operand's axis. A table's rows have none, since indices name them.
fn label(op: &Op, operand: &str, axis: usize) -> Option<usize> {
    let rank = op.outputs()[0].shape().len();
    match (op, operand) {
        (Op::Gather(_), "table") | (Op::Scatter(_), "y") if axis == 0 => None,
        (_, "weight" | "bias") => Some(rank - 1),
        (Op::Matmul(_), "a") if axis == rank - 1 => Some(rank),
        (Op::Matmul(_), "b") if axis == rank - 2 => Some(rank),
        _ => Some(axis),
    }
}

fn axis_of(op: &Op, operand: &str, rank: usize, wanted: usize) -> Option<usize> {
    (0..rank).find(|&axis| label(op, operand, axis) == Some(wanted))
}

/// The size of each label.
pub(crate) fn sizes(op: &Op) -> Vec<usize> {
    let size = |label| {
        operands(op).find_map(|operand| {
            let shape = operand.shape();
            Some(shape[axis_of(op, operand.name(), shape.len(), label)?])
        })
    };
    (0..).map_while(size).collect()
}

/// The elements of the largest operand that a cut along `label` makes smaller.
pub(crate) fn largest_along(op: &Op, label: usize) -> usize {
    let cut = operands(op)
        .filter(|operand| axis_of(op, operand.name(), operand.shape().len(), label).is_some());
    cut.map(|operand| operand.layout().len()).max().unwrap_or(0)
}

/// How many leading axes of the output can be cut without changing any result.
pub(crate) fn independent(op: &Op) -> usize {
    let rank = op.outputs()[0].shape().len();
    match op {
        Op::Random(_) | Op::Gather(_) | Op::Scatter(_) => 0,
        Op::Softmax(softmax) if softmax.causal() => rank.saturating_sub(2),
        Op::Softmax(_) | Op::Norm(_) => rank - 1,
        _ => rank,
    }
}

/// Keeps `len` steps of `label`, from `start` on. Offsets stay, and so does contiguity.
pub(crate) fn narrow(case: &Case, label: usize, start: usize, len: usize) -> Result<Case> {
    change(case, label, |part, axis| {
        let old = *part.placement.layout();
        let mut layout = old.narrow(axis, 0, len)?;
        if old.is_contiguous() {
            let dense = layout.to_contiguous();
            layout = Layout::new(old.offset(), dense.shape(), dense.strides())?;
        }
        part.placement = TensorSpec::new(part.placement.dtype(), layout);
        if let Some(data) = &mut part.data {
            *data = data.view(data.layout().narrow(axis, start, len)?);
        }
        Ok(())
    })
}

/// Removes a label of size 1.
pub(crate) fn squeeze(case: &Case, label: usize) -> Result<Case> {
    change(case, label, |part, axis| {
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

fn change(
    case: &Case,
    label: usize,
    edit: impl Fn(&mut Part, usize) -> Result<()>,
) -> Result<Case> {
    let mut parts = case.to_parts();
    for part in &mut parts.list {
        if let Some(axis) = axis_of(case.op(), part.name, part.placement.shape().len(), label) {
            edit(part, axis)?;
        }
    }
    parts.assemble()
}
