use super::describe::describe_elementwise;
use super::function::BinaryFunction;
use super::operand::{Operands, accessors};
use crate::{DType, Result, TensorSpec};

/// `y = function(a, b)` for each element, in an integer dtype. The inputs are `a`, `b`.
///
/// Every result wraps. Division rounds toward zero, and gives 0 for a divisor of 0. A negative
/// power is 1 divided, in that way, by the true positive one.
#[derive(Clone, Debug, PartialEq)]
pub struct IntegerBinary {
    pub(super) operands: Operands,
    function: BinaryFunction,
}

impl IntegerBinary {
    /// `a` and `b` are broadcast to the shape of `y`. All three have one dtype.
    pub fn new(
        function: BinaryFunction,
        a: TensorSpec,
        b: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands =
            Operands::of_pair(function.name(), DType::INTEGERS, [&a, &b, &y], a.dtype())?;
        Ok(Self { operands, function })
    }

    /// The function.
    pub fn function(&self) -> BinaryFunction {
        self.function
    }

    accessors! {
        /// The left arguments, in the shape of `y`.
        a = inputs[0];
        /// The right arguments, in the shape of `y`.
        b = inputs[1];
        /// The results.
        y = outputs[0];
    }
}

describe_elementwise!(IntegerBinary, reads_y: false, decomposition: None);
