use super::binary::BinaryInPlace;
use super::cast::Cast;
use super::describe::{Axis, Describe, Work};
use super::function::BinaryFunction;
use super::matmul::Activation;
use super::operand::{Operands, accessors};
use super::recipe::{Place, Recipe};
use super::unary::UnaryInPlace;
use crate::{DType, Result, TensorSpec};

/// `y = activation(a) * b` for each element, in a float dtype: SwiGLU, GeGLU and their kin. For f16
/// and bf16 only the product is rounded. The inputs are `a`, `b`.
#[derive(Clone, Debug, PartialEq)]
pub struct Gated {
    pub(super) operands: Operands,
    activation: Activation,
}

impl Gated {
    /// `a` and `b` are broadcast to the shape of `y`. All three have one dtype.
    pub fn new(
        activation: Activation,
        a: TensorSpec,
        b: TensorSpec,
        y: TensorSpec,
    ) -> Result<Self> {
        let operands = Operands::new("gated");
        operands.check_dtype("a", &a, DType::FLOATS)?;
        let operands = operands.output("y", &y, &[a.dtype()])?;
        Ok(Self {
            operands: operands.input_like("a", &a, &y)?.input_like("b", &b, &y)?,
            activation,
        })
    }

    /// The function of `a`.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    accessors! {
        /// The gates, in the shape of `y`.
        a = inputs[0];
        /// What they multiply, in the shape of `y`.
        b = inputs[1];
        /// The results.
        y = outputs[0];
    }

    fn step_by_step(&self) -> Result<Recipe> {
        let y = **self.y();
        let wide = match y.dtype() {
            half if half.is_half() => DType::F32,
            own => own,
        };
        let wide = TensorSpec::contiguous(wide, y.shape())?;
        let mut recipe = Recipe::default();
        let [a, b] = [(); 2].map(|()| recipe.temporary(&wide));
        Ok(recipe
            .then(Cast::new(**self.a(), wide)?, [Place::Input(0), a])
            .then(Cast::new(**self.b(), wide)?, [Place::Input(1), b])
            .then(UnaryInPlace::new(self.activation.into(), wide)?, [a])
            .then(BinaryInPlace::new(BinaryFunction::Mul, wide, wide)?, [b, a])
            .then(Cast::new(wide, y)?, [a, Place::Output(0)]))
    }
}

impl Describe for Gated {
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
        Some(self.step_by_step())
    }
}
