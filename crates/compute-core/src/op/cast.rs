use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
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

impl Describe for Cast {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        Axis::independent(axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
