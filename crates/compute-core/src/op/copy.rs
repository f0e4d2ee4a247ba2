use super::describe::describe_elementwise;
use super::operand::{Operands, accessors};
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

describe_elementwise!(StridedCopy, reads_y: false, decomposition: None);
