//! What the ops share in handling their operands.

use compute_core::{Buffer, DType, Error, Result, TensorSpec, broadcast_shapes};

use crate::Tensor;

/// The buffers of an op's inputs, of which there are `MOST` at most, without an allocation.
pub(super) struct Inputs<'a, const MOST: usize> {
    buffers: [&'a Buffer; MOST],
    len: usize,
}

impl<'a, const MOST: usize> Inputs<'a, MOST> {
    /// Leaves out those that are absent. The first never is.
    #[inline]
    pub(super) fn new(tensors: [Option<&'a Tensor>; MOST]) -> Self {
        let first = tensors[0].expect("an op's first input is not optional");
        let mut inputs = Self {
            buffers: [first.buffer(); MOST],
            len: 0,
        };
        for tensor in tensors.into_iter().flatten() {
            inputs.buffers[inputs.len] = tensor.buffer();
            inputs.len += 1;
        }
        inputs
    }
}

impl<'a, const MOST: usize> std::ops::Deref for Inputs<'a, MOST> {
    type Target = [&'a Buffer];

    fn deref(&self) -> &Self::Target {
        &self.buffers[..self.len]
    }
}

/// A new tensor of the shape that `operands` broadcast to.
pub(super) fn broadcast_spec(
    op: &'static str,
    dtype: DType,
    operands: &[&Tensor],
) -> Result<TensorSpec> {
    let first = operands[0].shape();
    if operands.iter().all(|other| first.ends_with(other.shape())) {
        return TensorSpec::contiguous(dtype, first);
    }
    let shape = operands.iter().try_fold(Vec::new(), |shape, operand| {
        broadcast_shapes(&shape, operand.shape())
    });
    match shape {
        Err(Error::Shape { detail, .. }) => Err(Error::Shape { op, detail }),
        shape => TensorSpec::contiguous(dtype, &shape?),
    }
}

impl Tensor {
    /// That of `out`, which must have `shape`, or else of a new tensor.
    pub(super) fn output_spec(
        &self,
        op: &'static str,
        shape: &[usize],
        out: Option<&Self>,
    ) -> Result<TensorSpec> {
        match out {
            None => TensorSpec::contiguous(self.dtype(), shape),
            Some(out) if out.shape() == shape => Ok(out.spec()),
            Some(out) => Err(Error::Shape {
                op,
                detail: format!("`out` has shape {:?}, but must have {shape:?}", out.shape()),
            }),
        }
    }
}
