use compute_core::op::{Reduce, ReduceAxes, Reduction};
use compute_core::{DType, Op, Result, TensorSpec};

use crate::{AxisIndex, Tensor};

macro_rules! reduce_methods {
    ($($(#[$doc:meta])* $name:ident, $into:ident, $keepdim:ident = $reduction:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, axis: usize) -> Result<Self> {
            self.reduce(Reduction::$reduction, &[axis])
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($name), "`] into `out`.")]
        pub fn $into(&self, axis: usize, out: &Self) -> Result<()> {
            out.receive(self.reduction(Reduction::$reduction, &[axis], out.spec())?, &[self.buffer()])
        }

        #[doc = concat!("As [`Tensor::", stringify!($name), "`], but the axis stays, with size 1.")]
        pub fn $keepdim(&self, axis: impl AxisIndex) -> Result<Self> {
            let axis = self.axis_for(stringify!($keepdim), axis)?;
            self.$name(axis)?.insert_axis(axis)
        }
    )*};
}

macro_rules! methods_of_several_axes {
    ($($name:ident, $axes:ident, $into:ident, $all:ident = $reduction:ident;)*) => {$(
        #[doc = concat!("[`Tensor::", stringify!($name), "`] along several axes at once.")]
        pub fn $axes(&self, axes: &[impl AxisIndex]) -> Result<Self> {
            self.reduce(Reduction::$reduction, &self.axes_for(stringify!($axes), axes)?)
        }

        #[doc = concat!("Writes [`Tensor::", stringify!($axes), "`] into `out`.")]
        pub fn $into(&self, axes: &[impl AxisIndex], out: &Self) -> Result<()> {
            let axes = self.axes_for(stringify!($axes), axes)?;
            out.receive(self.reduction(Reduction::$reduction, &axes, out.spec())?, &[self.buffer()])
        }

        #[doc = concat!("[`Tensor::", stringify!($name), "`] of all the elements, with rank 0.")]
        pub fn $all(&self) -> Result<Self> {
            self.reduce(Reduction::$reduction, &Vec::from_iter(0..self.rank()))
        }
    )*};
}

/// Reductions of floats or of integers. The result lacks the reduced axis, so to combine it with
/// the tensor that it came from, use the `_keepdim` form: `x.sub(&x.mean_keepdim(1)?)`. Without it,
/// broadcasting pairs the result with the last axis, which in a square matrix is no error.
impl Tensor {
    reduce_methods! {
        /// The sum; 0 along an empty axis. That of integers is i64; a tensor to write it into may
        /// also have their own dtype, in which it wraps.
        sum, sum_into, sum_keepdim = Sum;
        /// The mean of floats; NaN along an empty axis.
        mean, mean_into, mean_keepdim = Mean;
        /// The largest value; NaN if there is one. An empty axis is an error.
        max, max_into, max_keepdim = Max;
        /// The least value, likewise.
        min, min_into, min_keepdim = Min;
        /// The index of the first NaN, or else of the first largest value. An empty axis is an
        /// error. The result is i64; a tensor to write it into may also be u32 or i32.
        argmax, argmax_into, argmax_keepdim = ArgMax;
        /// The index of the first NaN, or else of the first least value, likewise.
        argmin, argmin_into, argmin_keepdim = ArgMin;
    }

    methods_of_several_axes! {
        sum, sum_axes, sum_axes_into, sum_all = Sum;
        mean, mean_axes, mean_axes_into, mean_all = Mean;
        max, max_axes, max_axes_into, max_all = Max;
        min, min_axes, min_axes_into, min_all = Min;
    }

    fn axes_for(&self, op: &'static str, axes: &[impl AxisIndex]) -> Result<Vec<usize>> {
        axes.iter().map(|&axis| self.axis_for(op, axis)).collect()
    }

    fn reduce(&self, reduction: Reduction, axes: &[usize]) -> Result<Self> {
        let kept = (0..self.rank()).filter(|axis| !axes.contains(axis));
        let shape: Vec<usize> = kept.map(|axis| self.shape()[axis]).collect();
        let is_count = reduction.gives_index() || (reduction.adds() && self.dtype().is_integer());
        let y = TensorSpec::contiguous(if is_count { DType::I64 } else { self.dtype() }, &shape)?;
        self.output_of(self.reduction(reduction, axes, y)?, &[self.buffer()], y)
    }

    /// The simpler op where it will do, since more backends know it.
    fn reduction(&self, reduction: Reduction, axes: &[usize], y: TensorSpec) -> Result<Op> {
        Ok(match *axes {
            [axis] if !self.dtype().is_integer() => {
                Reduce::new(reduction, axis, self.spec(), y)?.into()
            }
            _ => ReduceAxes::new(reduction, axes, self.spec(), y)?.into(),
        })
    }
}
