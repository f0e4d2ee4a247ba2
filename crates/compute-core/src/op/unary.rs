use super::operand::{Operands, accessors};
use crate::{DType, Result, TensorSpec};

/// The two functions that go by the name GELU. A model must use the one that it was trained with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GeluForm {
    /// `x / 2 * (1 + erf(x / sqrt(2)))`, as in BERT.
    Erf,
    /// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))`, as in GPT-2.
    Tanh,
}

/// A function of one element.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum UnaryFunction {
    /// GELU. It gives -0 at negative infinity.
    Gelu(GeluForm),
    /// `e^x`.
    Exp,
    /// The square root.
    Sqrt,
    /// The hyperbolic tangent.
    Tanh,
    /// `x / (1 + e^-x)`. It gives -0 at negative infinity.
    Silu,
    /// `max(x, 0)`. NaN stays NaN.
    Relu,
    /// `scale * x + shift`.
    Affine {
        /// The factor, which must be finite.
        scale: f64,
        /// The addend, which must be finite.
        shift: f64,
    },
}

impl UnaryFunction {
    /// The lower-case name, such as `gelu_erf`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gelu(GeluForm::Erf) => "gelu_erf",
            Self::Gelu(GeluForm::Tanh) => "gelu_tanh",
            Self::Exp => "exp",
            Self::Sqrt => "sqrt",
            Self::Tanh => "tanh",
            Self::Silu => "silu",
            Self::Relu => "relu",
            Self::Affine { .. } => "affine",
        }
    }

    fn rounded(self, operands: &Operands, data: DType) -> Result<Self> {
        let Self::Affine { scale, shift } = self else {
            return Ok(self);
        };
        Ok(Self::Affine {
            scale: operands.option("scale", scale, data)?,
            shift: operands.option("shift", shift, data)?,
        })
    }
}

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
