use super::describe::describe_elementwise;
use super::function::UnaryFunction;
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe};
use crate::{DType, Result, TensorSpec};

/// `y = function(x)` for each element, in a float dtype.
#[derive(Clone, Debug, PartialEq)]
pub struct Unary {
    pub(super) operands: Operands,
    function: UnaryFunction,
}

impl Unary {
    /// `x` and `y` have one shape and one dtype.
    #[inline]
    pub fn new(function: UnaryFunction, x: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new(function.name()).input("x", &x, DType::FLOATS)?;
        operands.check_shape("y", &y, x.shape())?;
        let function = function.rounded(&operands, x.dtype())?;
        Ok(Self {
            operands: operands.output("y", &y, &[x.dtype()])?,
            function,
        })
    }

    /// The function.
    pub fn function(&self) -> UnaryFunction {
        self.function
    }

    accessors! {
        /// The arguments.
        x = inputs[0];
        /// The results.
        y = outputs[0];
    }
}

describe_elementwise!(Unary, reads_y: false, decomposition: None);

/// `y = function(y)` for each element, in a float dtype. It has no input.
#[derive(Clone, Debug, PartialEq)]
pub struct UnaryInPlace {
    pub(super) operands: Operands,
    function: UnaryFunction,
}

impl UnaryInPlace {
    /// Applies `function` to `y`.
    pub fn new(function: UnaryFunction, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new(function.name()).output("y", &y, DType::FLOATS)?;
        Ok(Self {
            function: function.rounded(&operands, y.dtype())?,
            operands,
        })
    }

    /// The function.
    pub fn function(&self) -> UnaryFunction {
        self.function
    }

    accessors! {
        /// The arguments before, the results after.
        y = outputs[0];
    }

    fn out_of_place(&self) -> Result<Recipe> {
        let plain = Unary::new(self.function, **self.y(), **self.y())?;
        Ok(Recipe::default().then(plain, [Place::Output(0); 2]))
    }
}

describe_elementwise!(UnaryInPlace, reads_y: true, decomposition: Some(Self::out_of_place));
