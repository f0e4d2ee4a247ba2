//! The ops of `Tensor`, one file for each descriptor of `compute_core::op`.

mod binary;
mod cast;
mod copy;
mod fill;
mod gather;
mod matmul;
mod norm;
mod random;
mod reduce;
mod scatter;
mod select;
mod softmax;
mod unary;

use compute_core::{Buffer, DType, Error, Result, TensorSpec, broadcast_shapes};
pub use matmul::MatmulOptions;
pub(crate) use matmul::MatmulSettings;
pub use norm::{AddNorm, NormOptions};
pub use softmax::SoftmaxOptions;

use crate::Tensor;

/// The buffers of an op's inputs, some of which are optional, without an allocation.
struct Inputs<'a> {
    buffers: [&'a Buffer; 4],
    len: usize,
}

impl<'a> Inputs<'a> {
    fn new(first: &'a Tensor, rest: &[Option<&'a Tensor>]) -> Self {
        let mut inputs = Self {
            buffers: [first.buffer(); 4],
            len: 1,
        };
        for tensor in rest.iter().flatten() {
            inputs.buffers[inputs.len] = tensor.buffer();
            inputs.len += 1;
        }
        inputs
    }
}

impl<'a> std::ops::Deref for Inputs<'a> {
    type Target = [&'a Buffer];

    fn deref(&self) -> &Self::Target {
        &self.buffers[..self.len]
    }
}

/// A new tensor of the shape that `operands` broadcast to.
fn broadcast_spec(op: &'static str, dtype: DType, operands: &[&Tensor]) -> Result<TensorSpec> {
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
