//! The right side of arithmetic, which may be a number.

use compute_core::{Error, Result, Scalar};

use crate::Tensor;

/// A tensor, a result that holds one, or a number.
///
/// Beside an integer tensor, a number must be one that its dtype holds. Beside f16 or bf16, sums,
/// products, quotients and powers take it as an f32; it is otherwise rounded to the tensor's dtype.
pub trait TensorOrNumber: sealed::TensorOrNumber {}

pub(super) mod sealed {
    use super::{Result, Scalar, Tensor};

    #[derive(Debug)]
    pub enum Argument {
        Tensor(Tensor),
        Number(Scalar),
    }

    pub trait TensorOrNumber {
        fn argument(self) -> Result<Argument>;
    }
}
pub(super) use sealed::Argument;

macro_rules! operands {
    ($($($T:ty),* => |$own:ident| $argument:expr;)*) => {$($(
        impl TensorOrNumber for $T {}

        impl sealed::TensorOrNumber for $T {
            fn argument(self) -> Result<Argument> {
                let $own = self;
                $argument
            }
        }
    )*)*};
}

operands! {
    &Tensor => |tensor| Ok(Argument::Tensor(tensor.clone()));
    Tensor => |tensor| Ok(Argument::Tensor(tensor));
    Result<Tensor> => |result| result.map(Argument::Tensor);
    f32, f64, u32, i32, i64 => |number| Ok(Argument::Number(number.into()));
}

impl Argument {
    /// A tensor that can be paired with `other`.
    pub(super) fn beside(self, op: &'static str, other: &Tensor) -> Result<Tensor> {
        let (dtype, number) = match self {
            Self::Tensor(tensor) => return Ok(tensor),
            Self::Number(number) => (other.dtype(), number),
        };
        let held = number.cast(dtype);
        if dtype.is_integer()
            && (held.to_f64(), held.to_i64()) != (number.to_f64(), number.to_i64())
        {
            let detail = format!(
                "{dtype} does not hold {}; `cast` converts the tensor",
                number.to_f64()
            );
            return Err(Error::InvalidArgument { op, detail });
        }
        Tensor::full(other.device(), dtype, &[], number)
    }
}
