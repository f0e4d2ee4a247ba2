//! The tables of elementwise functions: one row for each.
//!
//! A table yields the public enum, to which variants will be added, and a hidden *kind*: a plain
//! enum of the rows. Our own crates match on the kind with no wildcard, so that one which lacks a
//! function does not build. The GPU's kernels take their list of functions from it too.

use super::operand::Operands;
use crate::{DType, Result};

/// The two functions that go by the name GELU. A model must use the one that it was trained with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GeluForm {
    /// `x / 2 * (1 + erf(x / sqrt(2)))`, as in BERT.
    Erf,
    /// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))`, as in GPT-2.
    Tanh,
}

macro_rules! kinds {
    ($kind:ident: $($variant:ident = $name:literal,)*) => {
        /// The rows of a table of functions.
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($variant,)*
        }

        impl $kind {
            /// `ROW(variant)` for each, in order: the body of a kernel's macro that lists them.
            pub const ROWS: &str = concat!($("ROW(", stringify!($variant), ") ",)* "\n");

            /// The number by which a kernel knows it: its place in [`Self::ROWS`].
            #[inline]
            pub fn code(self) -> u32 {
                self as u32
            }

            #[inline]
            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

/// A row is a variant, up to two options in braces, and a name. GELU's two rows share a variant,
/// so they are written out here.
macro_rules! unary_functions {
    ($(
        $(#[$doc:meta])*
        $variant:ident $({ $($(#[$option_doc:meta])* $option:ident,)* })? = $name:literal,
    )*) => {
        /// A function of one element.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum UnaryFunction {
            /// GELU. It gives -0 at negative infinity.
            Gelu(GeluForm),
            $($(#[$doc])* $variant $({ $($(#[$option_doc])* $option: f64,)* })?,)*
        }

        kinds!(UnaryKind: GeluErf = "gelu_erf", GeluTanh = "gelu_tanh", $($variant = $name,)*);

        impl UnaryFunction {
            /// One function of each kind, with 1 for every option.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[
                Self::Gelu(GeluForm::Erf),
                Self::Gelu(GeluForm::Tanh),
                $(Self::$variant $({ $($option: 1.0,)* })?,)*
            ];

            /// Its row of the table.
            #[doc(hidden)]
            #[inline]
            pub fn kind(self) -> UnaryKind {
                match self {
                    Self::Gelu(GeluForm::Erf) => UnaryKind::GeluErf,
                    Self::Gelu(GeluForm::Tanh) => UnaryKind::GeluTanh,
                    $(Self::$variant { .. } => UnaryKind::$variant,)*
                }
            }

            /// Its options in the order of its row, then zeros.
            #[doc(hidden)]
            #[inline]
            pub fn options(self) -> [f64; 2] {
                match self {
                    Self::Gelu(_) => [0.0; 2],
                    $(Self::$variant $({ $($option,)* })? => padded([$($($option,)*)?]),)*
                }
            }

            /// The same with its options checked, and rounded as `data` requires.
            #[inline]
            pub(super) fn rounded(self, operands: &Operands, data: DType) -> Result<Self> {
                Ok(match self {
                    Self::Gelu(_) => self,
                    $(Self::$variant $({ $($option,)* })? => Self::$variant $({
                        $($option: operands.option(stringify!($option), $option, data)?,)*
                    })?,)*
                })
            }
        }
    };
}

macro_rules! binary_functions {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A function of two elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum BinaryFunction {
            $($(#[$doc])* $variant,)*
        }

        kinds!(BinaryKind: $($variant = $name,)*);

        impl BinaryFunction {
            /// Every function.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its row of the table.
            #[doc(hidden)]
            #[inline]
            pub fn kind(self) -> BinaryKind {
                match self {
                    $(Self::$variant => BinaryKind::$variant,)*
                }
            }
        }
    };
}

// New rows go last, since a released program may have stored a variant's number.

unary_functions! {
    /// `e^x`.
    Exp = "exp",
    /// The square root.
    Sqrt = "sqrt",
    /// The hyperbolic tangent.
    Tanh = "tanh",
    /// `x / (1 + e^-x)`. It gives -0 at negative infinity.
    Silu = "silu",
    /// `max(x, 0)`. NaN stays NaN.
    Relu = "relu",
    /// `scale * x + shift`.
    Affine {
        /// The factor, which must be finite.
        scale,
        /// The addend, which must be finite.
        shift,
    } = "affine",
    /// The natural logarithm: negative infinity at either zero, and NaN below.
    Log = "log",
    /// The sine of an angle in radians, however large.
    Sin = "sin",
    /// The cosine of an angle in radians, however large.
    Cos = "cos",
    /// The magnitude.
    Abs = "abs",
    /// `-x`.
    Neg = "neg",
    /// `1 / x`.
    Reciprocal = "reciprocal",
    /// The error function.
    Erf = "erf",
    /// The nearest integer at or below `x`.
    Floor = "floor",
    /// The nearest integer at or above `x`.
    Ceil = "ceil",
    /// The nearest integer; of two, the even one.
    Round = "round",
    /// The nearest integer; of two, the one further from zero.
    RoundAway = "round_away",
    /// -1, 0 or 1. NaN stays NaN.
    Sign = "sign",
    /// `1 / (1 + e^-x)`.
    Sigmoid = "sigmoid",
    /// `x` if it is positive, else `alpha * (e^x - 1)`.
    Elu {
        /// The factor, which must be finite.
        alpha,
    } = "elu",
    /// `x` to a power, as [`BinaryFunction::Pow`].
    Powf {
        /// The exponent, which must be finite.
        exponent,
    } = "powf",
}

binary_functions! {
    /// `a + b`.
    Add = "add",
    /// `a - b`.
    Sub = "sub",
    /// `a * b`.
    Mul = "mul",
    /// `a / b`.
    Div = "div",
    /// The lesser. It is NaN if either is, and -0 is less than 0.
    Minimum = "minimum",
    /// The greater. It is NaN if either is, and 0 is greater than -0.
    Maximum = "maximum",
    /// `a` to the power `b`, with the special cases of C's `pow`.
    Pow = "pow",
}

impl UnaryFunction {
    /// The lower-case name, such as `gelu_erf`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.kind().name()
    }
}

impl BinaryFunction {
    /// The lower-case name, such as `add`.
    #[inline]
    pub fn name(self) -> &'static str {
        self.kind().name()
    }
}

#[inline]
fn padded<const COUNT: usize>(options: [f64; COUNT]) -> [f64; 2] {
    const { assert!(COUNT <= 2, "kernels take two options at most") };
    std::array::from_fn(|place| options.get(place).copied().unwrap_or(0.0))
}
