use super::describe::describe_elementwise;
use super::operand::{Operands, accessors};
use crate::{DType, Result, TensorSpec};

/// `y = if condition != 0 { a } else { b }`, bit for bit, in any dtype.
/// The inputs are `condition`, `a`, `b`.
#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    pub(super) operands: Operands,
}

impl Select {
    /// `condition` is u8; the others have one dtype. The inputs are broadcast to the shape of `y`.
    pub fn new(condition: TensorSpec, a: TensorSpec, b: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new("select").output("y", &y, &[a.dtype()])?;
        let condition = operands.broadcast("condition", &condition, y.shape())?;
        let operands = operands.input("condition", &condition, &[DType::U8])?;
        Ok(Self {
            operands: operands.input_like("a", &a, &y)?.input_like("b", &b, &y)?,
        })
    }

    accessors! {
        /// Which to take, in the shape of `y`.
        condition = inputs[0];
        /// The values where the condition is not zero, in the shape of `y`.
        a = inputs[1];
        /// The values where it is zero, in the shape of `y`.
        b = inputs[2];
        /// The results.
        y = outputs[0];
    }
}

describe_elementwise!(Select, reads_y: false, decomposition: None);
