use super::describe::{Axis, Describe, Work};
use super::gather::add_indices;
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// `y[indices[i]] = x[i]`, row by row, in any dtype. The inputs are `x`, `indices`.
///
/// The other rows of `y` keep their values. Of equal indices, the last wins. An index out of range
/// writes nothing, and is reported as in [`Gather`](super::Gather).
#[derive(Clone, Debug, PartialEq)]
pub struct Scatter {
    pub(super) operands: Operands,
}

impl Scatter {
    /// The shapes are `[count, width]`, `[count]` and `[rows, width]`.
    /// `indices` has one of [`DType::INDICES`].
    pub fn new(x: TensorSpec, indices: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("scatter").input("x", &x, DType::ALL)?;
        let operands = add_indices(operands, indices, ("y", &y), ("x", &x))?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
        })
    }

    accessors! {
        /// The new rows.
        x = inputs[0];
        /// The row of `y` that each of them replaces.
        indices = inputs[1];
        /// The table.
        y = outputs[0];
    }
}

impl Describe for Scatter {
    fn reads_output(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.x())
    }

    fn axis(&self, operand: &str, axis: usize) -> Axis {
        match (operand, axis) {
            ("y", 0) => Axis::Fixed,
            (_, 0) => Axis::coupled(0),
            _ => Axis::independent(axis),
        }
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}
