use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// The running sums along an axis: each element of `y` is the sum of that of `x` and all before it,
/// rounded once. Integers wrap.
#[derive(Clone, Debug, PartialEq)]
pub struct Cumsum {
    pub(super) operands: Operands,
    axis: usize,
}

impl Cumsum {
    /// `x` and `y` have one shape, and one float or integer dtype.
    pub fn new(axis: usize, x: TensorSpec, y: TensorSpec) -> Result<Self> {
        x.layout().check_axis("cumsum", axis)?;
        let operands = Operands::new("cumsum").input("x", &x, DType::NUMBERS)?;
        operands.check_shape("y", &y, x.shape())?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            axis,
        })
    }

    /// The axis that is summed along.
    pub fn axis(&self) -> usize {
        self.axis
    }

    accessors! {
        /// The terms.
        x = inputs[0];
        /// The sums.
        y = outputs[0];
    }
}

impl Describe for Cumsum {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        if axis == self.axis {
            Axis::coupled(axis)
        } else {
            Axis::independent(axis)
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
