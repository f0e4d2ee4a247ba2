use compute_core::op::{Compare, Comparison};
use compute_core::{DType, Result};

use super::argument::TensorOrNumber;
use super::operands::broadcast_spec;
use crate::Tensor;

macro_rules! comparisons {
    ($($symbol:literal, $alias:literal, $name:ident, $into:ident = $comparison:ident;)*) => {$(
        #[doc = concat!("`self ", $symbol, " other`.")]
        #[doc(alias = $alias)]
        pub fn $name(&self, other: impl TensorOrNumber) -> Result<Self> {
            self.compare(Comparison::$comparison, &other.argument()?.beside(stringify!($name), self)?)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($name), "`] into `out`.")]
        pub fn $into(&self, other: impl TensorOrNumber, out: &Self) -> Result<()> {
            let other = other.argument()?.beside(stringify!($name), self)?;
            let op = Compare::new(Comparison::$comparison, self.spec(), other.spec(), out.spec())?;
            out.receive(op, &[self.buffer(), other.buffer()])
        }
    )*};
}

/// Comparisons of floats or of integers, broadcast by NumPy's rules. The result is 1 or 0, as u8,
/// which [`Tensor::select`] takes. -0 equals 0, and with a NaN only `not_equal` is true.
impl Tensor {
    comparisons! {
        "==", "eq", equal, equal_into = Equal;
        "!=", "ne", not_equal, not_equal_into = NotEqual;
        "<", "lt", less, less_into = Less;
        "<=", "le", less_equal, less_equal_into = LessEqual;
        ">", "gt", greater, greater_into = Greater;
        ">=", "ge", greater_equal, greater_equal_into = GreaterEqual;
    }

    fn compare(&self, comparison: Comparison, other: &Self) -> Result<Self> {
        let y = broadcast_spec(comparison.name(), DType::U8, &[self, other])?;
        let op = Compare::new(comparison, self.spec(), other.spec(), y)?;
        self.output_of(op, &[self.buffer(), other.buffer()], y)
    }
}
