use super::describe::describe_elementwise;
use super::operand::{Operands, accessors};
use crate::{DType, Result, TensorSpec};

/// `y = x` between any two dtypes, rounded and saturated as [`Scalar`](crate::Scalar) says.
#[derive(Clone, Debug, PartialEq)]
pub struct Cast {
    pub(super) operands: Operands,
}

impl Cast {
    /// `x` is broadcast to the shape of `y`.
    pub fn new(x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("cast");
        let x = operands.broadcast("x", &x, y.shape())?;
        Ok(Self {
            operands: operands
                .input("x", &x, DType::ALL)?
                .output("y", &y, DType::ALL)?,
        })
    }

    accessors! {
        /// The source, in the shape of `y`.
        x = inputs[0];
        /// The destination.
        y = outputs[0];
    }
}

describe_elementwise!(Cast, reads_y: false, decomposition: None);
