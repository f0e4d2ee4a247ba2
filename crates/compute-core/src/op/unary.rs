use super::describe::{Axis, Describe, Work};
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

impl Describe for Unary {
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
}

impl Describe for UnaryInPlace {
    fn reads_output(&self, _: usize) -> bool {
        true
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        Axis::independent(axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        let plain = Unary::new(self.function, **self.y(), **self.y());
        Some(plain.map(|plain| Recipe::default().then(plain, [Place::Output(0); 2])))
    }
}
