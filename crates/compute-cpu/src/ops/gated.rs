//! An activation times a second tensor.

use compute_core::Result;
use compute_core::op::Gated;

use super::elementwise::each_block;
use super::unary::{Apply, nanos};
use crate::dtypes::{is_float, share};
use crate::float::with_float;
use crate::simd::{Isa, vectorize_loop};
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Gated) -> bool {
    share(is_float, [op.a(), op.b(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a Gated, call: &mut Call<'a>) -> Result<()> {
    let function = op.activation().into();
    let inputs = [call.view(op.a())?, call.view(op.b())?];
    let y = call.view_mut(op.y())?;
    with_float!(y.dtype(), T => each_block(isa, inputs, y, nanos(function, y.dtype()), &|[a, b], mut y| {
        let (a, b) = (a.read::<T>(isa)?, b.read::<T>(isa)?);
        y.write(isa, |y| {
            // A line fits the L2 cache, so the second pass over it costs little.
            T::apply(isa, function, &a, y);
            vectorize_loop!(isa, for (y, b) in y.iter_mut().zip(&*b) {
                *y *= b;
            });
        })
    }))
}
