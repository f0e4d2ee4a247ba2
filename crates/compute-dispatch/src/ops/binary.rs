use compute_core::Result;
use compute_core::op::{Binary, BinaryFunction, BinaryInPlace};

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

/// Arithmetic on pairs of elements, broadcast by NumPy's rules. With `out` the same as `self`, it
/// works in place.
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
        /// The lesser of each pair. It is NaN if either is, and -0 is less than 0.
        minimum, minimum_into = Minimum;
    }

    fn binary(&self, function: BinaryFunction, other: &Self) -> Result<Self> {
        let y = broadcast_spec(function.name(), self.dtype(), &[self, other])?;
        let op = Binary::new(function, self.spec(), other.spec(), y)?;
        self.output_of(op, &[self.buffer(), other.buffer()], y)
    }

    fn binary_into(&self, function: BinaryFunction, other: &Self, out: &Self) -> Result<()> {
        if self.is(out) {
            let op = BinaryInPlace::new(function, other.spec(), out.spec())?;
            return out.receive(op, &[other.buffer()]);
        }
        let op = Binary::new(function, self.spec(), other.spec(), out.spec())?;
        out.receive(op, &[self.buffer(), other.buffer()])
    }
}
