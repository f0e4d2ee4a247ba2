use compute_core::Result;
use compute_core::op::{GeluForm, Unary, UnaryFunction, UnaryInPlace};

use crate::Tensor;

/// Defines both forms of functions that have no options.
macro_rules! unary_methods {
    ($($(#[$doc:meta])* $name:ident, $into:ident = $function:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Result<Self> {
            self.unary(UnaryFunction::$function)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($name), "`] into `out`.")]
        pub fn $into(&self, out: &Self) -> Result<()> {
            self.unary_into(UnaryFunction::$function, out)
        }
    )*};
}

/// Functions of each element. With `out` the same as `self`, they work in place.
impl Tensor {
    /// GELU, within 8 ULP in f32 for every input, the negative tail included.
    pub fn gelu(&self, form: GeluForm) -> Result<Self> {
        self.unary(UnaryFunction::Gelu(form))
    }

    /// Writes [`Tensor::gelu`] into `out`.
    pub fn gelu_into(&self, form: GeluForm, out: &Self) -> Result<()> {
        self.unary_into(UnaryFunction::Gelu(form), out)
    }

    /// `scale * x + shift`.
    pub fn affine(&self, scale: f64, shift: f64) -> Result<Self> {
        self.unary(UnaryFunction::Affine { scale, shift })
    }

    /// Writes [`Tensor::affine`] into `out`.
    pub fn affine_into(&self, scale: f64, shift: f64, out: &Self) -> Result<()> {
        self.unary_into(UnaryFunction::Affine { scale, shift }, out)
    }

    /// `x` if it is positive, else `alpha * (e^x - 1)`.
    pub fn elu(&self, alpha: f64) -> Result<Self> {
        self.unary(UnaryFunction::Elu { alpha })
    }

    /// Writes [`Tensor::elu`] into `out`.
    pub fn elu_into(&self, alpha: f64, out: &Self) -> Result<()> {
        self.unary_into(UnaryFunction::Elu { alpha }, out)
    }

    unary_methods! {
        /// `e^x`.
        exp, exp_into = Exp;
        /// The natural logarithm: negative infinity at either zero, and NaN below.
        #[doc(alias = "ln")]
        log, log_into = Log;
        /// The square root.
        sqrt, sqrt_into = Sqrt;
        /// The hyperbolic tangent.
        tanh, tanh_into = Tanh;
        /// `x / (1 + e^-x)`.
        silu, silu_into = Silu;
        /// `max(x, 0)`. NaN stays NaN.
        relu, relu_into = Relu;
        /// The sine of an angle in radians, however large.
        sin, sin_into = Sin;
        /// The cosine of an angle in radians, however large.
        cos, cos_into = Cos;
        /// The magnitude.
        abs, abs_into = Abs;
        /// `-x`.
        neg, neg_into = Neg;
        /// `1 / x`.
        #[doc(alias = "reciprocal")]
        recip, recip_into = Reciprocal;
        /// The error function.
        erf, erf_into = Erf;
        /// The nearest integer at or below.
        floor, floor_into = Floor;
        /// The nearest integer at or above.
        ceil, ceil_into = Ceil;
        /// The nearest integer; of two, the even one, as in NumPy and PyTorch.
        #[doc(alias = "round_ties_even")]
        round, round_into = Round;
        /// The nearest integer; of two, the one further from zero, as in [`f32::round`].
        round_away, round_away_into = RoundAway;
        /// -1, 0 or 1. NaN stays NaN.
        sign, sign_into = Sign;
        /// `1 / (1 + e^-x)`.
        sigmoid, sigmoid_into = Sigmoid;
    }

    pub(super) fn unary(&self, function: UnaryFunction) -> Result<Self> {
        let y = self.new_spec();
        self.output_of(Unary::new(function, self.spec(), y)?, &[self.buffer()], y)
    }

    pub(super) fn unary_into(&self, function: UnaryFunction, out: &Self) -> Result<()> {
        if self.is(out) {
            return out.receive(UnaryInPlace::new(function, out.spec())?, &[]);
        }
        let op = Unary::new(function, self.spec(), out.spec())?;
        out.receive(op, &[self.buffer()])
    }
}
