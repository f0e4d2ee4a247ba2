use super::copy::StridedCopy;
use super::describe::describe_elementwise;
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe, constant};
use crate::{DType, Result, Scalar, TensorSpec};

/// `y = value` everywhere, in any dtype. A backend that lacks it gets a broadcast copy.
#[derive(Clone, Debug, PartialEq)]
pub struct Fill {
    pub(super) operands: Operands,
    value: Scalar,
}

impl Fill {
    /// `value` is cast to the dtype of `y`.
    pub fn new(value: impl Into<Scalar>, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("fill").output("y", &y, DType::ALL)?;
        Ok(Self {
            operands,
            value: value.into().cast(y.dtype()),
        })
    }

    /// The value, which the dtype of `y` holds exactly.
    pub fn value(&self) -> Scalar {
        self.value
    }

    accessors! {
        /// The destination.
        y = outputs[0];
    }

    fn as_copy(&self) -> Result<Recipe> {
        let y = **self.y();
        let (x, source) = constant(self.value, y.dtype(), y.shape())?;
        Ok(Recipe::default().then(StridedCopy::new(x, y)?, [source, Place::Output(0)]))
    }
}

describe_elementwise!(Fill, reads_y: false, decomposition: Some(Self::as_copy));
