use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Result, TensorSpec};

/// `y = x`, bit for bit, between any two layouts of one dtype.
#[derive(Clone, Debug, PartialEq)]
pub struct StridedCopy {
    pub(super) operands: Operands,
}

impl StridedCopy {
    /// `x` is broadcast to the shape of `y`.
    pub fn new(x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands =
            Operands::new("copy")
                .input_like("x", &x, &y)?
                .output("y", &y, DType::ALL)?;
        Ok(Self { operands })
    }

    accessors! {
        /// The source, in the shape of `y`.
        x = inputs[0];
        /// The destination.
        y = outputs[0];
    }
}

impl Describe for StridedCopy {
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
