use compute_core::Result;
use compute_core::op::{Binary, BinaryFunction, BinaryInPlace, IntegerBinary, UnaryFunction};

use super::argument::{Argument, TensorOrNumber};
use super::operands::broadcast_spec;
use crate::Tensor;

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident, $into:ident = $function:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, other: &Self) -> Result<Self> {
            self.binary(BinaryFunction::$function, other)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($name), "`] into `out`.")]
        pub fn $into(&self, other: &Self, out: &Self) -> Result<()> {
            self.binary_into(BinaryFunction::$function, other, out)
        }
    )*};
}

/// Arithmetic on pairs of floats or of integers, broadcast by NumPy's rules. With `out` the same as
/// `self`, it works in place. Integers wrap; their quotient is rounded toward zero, and is 0 for a
/// divisor of 0.
///
/// The operators `+`, `-`, `*` and `/` take a `&Tensor` and any [`TensorOrNumber`], and give a `Result`:
///
/// ```
/// use compute_dispatch::Tensor;
///
/// let device = compute_dispatch::device("auto")?;
/// let x = Tensor::from_slice(&device, &[1.0f32, 3.0, 10.0, 30.0], &[2, 2])?;
/// // `x.mean(1)` has shape [2], which would be taken from each row, element by element.
/// let centred = (&x - x.mean_keepdim(-1))?;
/// assert_eq!((2.0 * &centred + &x)?.to_vec::<f32>()?, [-1.0, 5.0, -10.0, 50.0]);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
impl Tensor {
    binary_methods! {
        /// `self + other`.
        add, add_into = Add;
        /// `self - other`.
        sub, sub_into = Sub;
        /// `self * other`.
        mul, mul_into = Mul;
        /// `self / other`.
        div, div_into = Div;
    }

    /// The lesser of each pair. It is NaN if either is, and -0 is less than 0.
    pub fn minimum(&self, other: impl TensorOrNumber) -> Result<Self> {
        self.binary(
            BinaryFunction::Minimum,
            &other.argument()?.beside("minimum", self)?,
        )
    }

    /// Writes [`Tensor::minimum`] into `out`.
    pub fn minimum_into(&self, other: impl TensorOrNumber, out: &Self) -> Result<()> {
        self.binary_into(
            BinaryFunction::Minimum,
            &other.argument()?.beside("minimum", self)?,
            out,
        )
    }

    /// The greater of each pair. It is NaN if either is, and 0 is greater than -0.
    pub fn maximum(&self, other: impl TensorOrNumber) -> Result<Self> {
        self.binary(
            BinaryFunction::Maximum,
            &other.argument()?.beside("maximum", self)?,
        )
    }

    /// Writes [`Tensor::maximum`] into `out`.
    pub fn maximum_into(&self, other: impl TensorOrNumber, out: &Self) -> Result<()> {
        self.binary_into(
            BinaryFunction::Maximum,
            &other.argument()?.beside("maximum", self)?,
            out,
        )
    }

    /// Each element to a power, with the special cases of C's `pow`.
    #[doc(alias = "powf", alias = "powi")]
    pub fn pow(&self, exponent: impl TensorOrNumber) -> Result<Self> {
        let exponent = exponent.argument()?;
        match self.float_option(&exponent) {
            Some(exponent) => self.unary(UnaryFunction::Powf { exponent }),
            None => self.binary(BinaryFunction::Pow, &exponent.beside("pow", self)?),
        }
    }

    /// Writes [`Tensor::pow`] into `out`.
    pub fn pow_into(&self, exponent: impl TensorOrNumber, out: &Self) -> Result<()> {
        let exponent = exponent.argument()?;
        match self.float_option(&exponent) {
            Some(exponent) => self.unary_into(UnaryFunction::Powf { exponent }, out),
            None => self.binary_into(BinaryFunction::Pow, &exponent.beside("pow", self)?, out),
        }
    }

    /// The number, if a unary function of this tensor can take it as an option.
    pub(super) fn float_option(&self, argument: &Argument) -> Option<f64> {
        match argument {
            Argument::Number(number) if !self.dtype().is_integer() => {
                Some(number.to_f64()).filter(|&number| (number as f32).is_finite())
            }
            _ => None,
        }
    }

    pub(super) fn binary(&self, function: BinaryFunction, other: &Self) -> Result<Self> {
        let y = broadcast_spec(function.name(), self.dtype(), &[self, other])?;
        let (a, b, inputs) = (self.spec(), other.spec(), &[self.buffer(), other.buffer()]);
        match self.dtype().is_integer() {
            true => self.output_of(IntegerBinary::new(function, a, b, y)?, inputs, y),
            false => self.output_of(Binary::new(function, a, b, y)?, inputs, y),
        }
    }

    fn binary_into(&self, function: BinaryFunction, other: &Self, out: &Self) -> Result<()> {
        let (a, b, y) = (self.spec(), other.spec(), out.spec());
        let inputs = &[self.buffer(), other.buffer()];
        if self.dtype().is_integer() {
            out.receive(IntegerBinary::new(function, a, b, y)?, inputs)
        } else if self.is(out) {
            out.receive(BinaryInPlace::new(function, b, y)?, &inputs[1..])
        } else {
            out.receive(Binary::new(function, a, b, y)?, inputs)
        }
    }
}
