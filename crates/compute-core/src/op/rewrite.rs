//! Equivalent ops that a device runs in place of the one it was given.

use super::{Binary, Op, Reduction, StridedCopy, Unary};
use crate::{Layout, Scalar, TensorSpec};

/// A layout of `shape` that reads one element over and over.
fn repeated(shape: &[usize]) -> Option<Layout> {
    Layout::contiguous(&[])
        .and_then(|one| one.broadcast_to(shape))
        .ok()
}

impl Op {
    pub(crate) fn writes_nothing(&self) -> bool {
        let empty = |output: &super::Operand| output.layout().is_empty();
        match self {
            Self::Custom(_) => false,
            Self::Scatter(scatter) => empty(scatter.x()),
            _ => self.outputs().iter().all(empty),
        }
    }

    /// Changes the layout, never the shape, of an operand. Outputs are counted after the inputs.
    pub(crate) fn with_layout(&self, index: usize, layout: Layout) -> Self {
        let mut changed = self.clone();
        changed.operands_mut().all_mut()[index].set_layout(layout);
        changed
    }

    pub(crate) fn with_contiguous_operands(&self) -> Self {
        let mut changed = self.clone();
        for operand in changed.operands_mut().all_mut() {
            operand.set_layout(operand.layout().to_contiguous());
        }
        changed
    }

    /// How many leading inputs [`Op::without_empty_sum`] replaces.
    pub(crate) fn summed_inputs(&self) -> usize {
        if matches!(self, Self::Matmul(_)) {
            2
        } else {
            1
        }
    }

    /// Turns a sum of no terms into a sum of one constant term, and gives that constant's bytes.
    /// As in BLAS, a matmul whose alpha is 0 has no terms.
    pub(crate) fn without_empty_sum(&self) -> Option<(Self, [u8; 8])> {
        let with_one_term = |op: Self, index: usize, from_end: usize| {
            let mut shape = op.inputs()[index].shape().to_vec();
            let axis = shape.len() - from_end;
            shape[axis] = 1;
            Some(op.with_layout(index, repeated(&shape)?))
        };
        match self {
            Self::Matmul(matmul) if matmul.k() == 0 || matmul.alpha() == 0.0 => {
                let op = matmul.clone().with_alpha(1.0).ok()?.into();
                Some((with_one_term(with_one_term(op, 0, 1)?, 1, 2)?, [0; 8]))
            }
            Self::Reduce(reduce) if reduce.x().layout().is_empty() => {
                let term = if reduce.reduction() == Reduction::Mean {
                    f64::NAN
                } else {
                    0.0
                };
                let bytes = Scalar::Float(term).to_bytes(reduce.x().dtype());
                Some((with_one_term(self.clone(), 0, 1)?, bytes))
            }
            _ => None,
        }
    }

    /// An op with the same result and one more input, for a backend that lacks this one. That
    /// input comes first: a constant with the bytes given, or else the output itself.
    pub(crate) fn stand_in(&self) -> Option<(Self, Option<[u8; 8]>)> {
        Some(match self {
            Self::UnaryInPlace(op) => (
                Unary::new(op.function(), **op.y(), **op.y()).ok()?.into(),
                None,
            ),
            Self::BinaryInPlace(op) => (
                Binary::new(op.function(), **op.y(), **op.b(), **op.y())
                    .ok()?
                    .into(),
                None,
            ),
            Self::Fill(op) => {
                let value = TensorSpec::new(op.y().dtype(), repeated(op.y().shape())?);
                let bytes = op.value().to_bytes(value.dtype());
                (StridedCopy::new(value, **op.y()).ok()?.into(), Some(bytes))
            }
            _ => return None,
        })
    }
}
