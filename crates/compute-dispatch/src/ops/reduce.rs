use compute_core::op::{Reduce, Reduction};
use compute_core::{DType, Result, TensorSpec};

use crate::Tensor;

macro_rules! reduce_methods {
    ($($(#[$doc:meta])* $name:ident, $into:ident = $reduction:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, axis: usize) -> Result<Self> {
            self.reduce(Reduction::$reduction, axis)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($name), "`] into `out`.")]
        pub fn $into(&self, axis: usize, out: &Self) -> Result<()> {
            let op = Reduce::new(Reduction::$reduction, axis, self.spec(), out.spec())?;
            out.receive(op, &[self.buffer()])
        }
    )*};
}

/// Reductions along one axis, which the result lacks. [`Tensor::insert_axis`] puts it back.
impl Tensor {
    reduce_methods! {
        /// The sum; 0 along an empty axis.
        sum, sum_into = Sum;
        /// The mean; NaN along an empty axis.
        mean, mean_into = Mean;
        /// The largest value; NaN if there is one. An empty axis is an error.
        max, max_into = Max;
        /// The index of the first NaN, or else of the first largest value. An empty axis is an
        /// error. The result is i64; a tensor to write it into may also be u32 or i32.
        argmax, argmax_into = ArgMax;
    }

    fn reduce(&self, reduction: Reduction, axis: usize) -> Result<Self> {
        let axes = self.shape().iter().enumerate();
        let kept = axes.filter(|(other, _)| *other != axis);
        let shape: Vec<usize> = kept.map(|(_, size)| *size).collect();
        let dtype = match reduction {
            Reduction::ArgMax => DType::I64,
            _ => self.dtype(),
        };
        let y = TensorSpec::contiguous(dtype, &shape)?;
        let op = Reduce::new(reduction, axis, self.spec(), y)?;
        self.output_of(op, &[self.buffer()], y)
    }
}
