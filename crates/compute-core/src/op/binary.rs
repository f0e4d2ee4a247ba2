use super::describe::describe_elementwise;
use super::function::BinaryFunction;
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe};
use crate::{DType, Result, TensorSpec};

/// `y = function(a, b)` for each element, in a float dtype. The inputs are `a`, `b`.
#[derive(Clone, Debug, PartialEq)]
pub struct Binary {
    pub(super) operands: Operands,
    function: BinaryFunction,
}

impl Binary {
    /// `a` and `b` are broadcast to the shape of `y`. All three have one dtype.
    pub fn new(
        function: BinaryFunction,
        a: TensorSpec,
        b: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands = Operands::of_pair(function.name(), DType::FLOATS, [&a, &b, &y], a.dtype())?;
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

describe_elementwise!(Binary, reads_y: false, decomposition: None);

/// `y = function(y, b)` for each element, in a float dtype. The one input is `b`.
#[derive(Clone, Debug, PartialEq)]
pub struct BinaryInPlace {
    pub(super) operands: Operands,
    function: BinaryFunction,
}

impl BinaryInPlace {
    /// `b` is broadcast to the shape of `y`, and has its dtype.
    pub fn new(function: BinaryFunction, b: TensorSpec, y: TensorSpec) -> Result<Self> {
        let operands = Operands::new(function.name()).output("y", &y, DType::FLOATS)?;
        Ok(Self {
            operands: operands.input_like("b", &b, &y)?,
            function,
        })
    }

    /// The function.
    pub fn function(&self) -> BinaryFunction {
        self.function
    }

    accessors! {
        /// The right arguments, in the shape of `y`.
        b = inputs[0];
        /// The left arguments before, the results after.
        y = outputs[0];
    }

    fn out_of_place(&self) -> Result<Recipe> {
        let plain = Binary::new(self.function, **self.y(), **self.b(), **self.y())?;
        let places = [Place::Output(0), Place::Input(0), Place::Output(0)];
        Ok(Recipe::default().then(plain, places))
    }
}

describe_elementwise!(BinaryInPlace, reads_y: true, decomposition: Some(Self::out_of_place));
