//! Arithmetic on pairs of integers.

use compute_core::Result;
use compute_core::op::{BinaryKind as Kind, IntegerBinary};

use super::binary::zip;
use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_integer, share};
use crate::number::{Integer, with_integer};
use crate::simd::Isa;
use crate::view::{Call, Operands};

pub(super) fn supports(op: &IntegerBinary) -> bool {
    share(is_integer, [op.a(), op.b(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a IntegerBinary, call: &mut Call<'a>) -> Result<()> {
    let inputs = [call.view(op.a())?, call.view(op.b())?];
    let (y, kind) = (call.view_mut(op.y())?, op.function().kind());
    let nanos = if matches!(kind, Kind::Div | Kind::Pow) {
        3.0
    } else {
        1.5 * COPY_NANOS
    };
    with_integer!(y.dtype(), T => each_block(isa, inputs, y, nanos, &|[a, b], mut y| {
        let (a, b) = (a.shortened().bits::<T>()?, b.shortened().bits::<T>()?);
        y.write_bits(|y| apply(isa, kind, &a, &b, y))
    }))
}

fn apply<T: Integer>(isa: Isa, kind: Kind, a: &[T], b: &[T], y: &mut [T]) {
    // The compiler narrows the arithmetic to `T` again.
    #[inline(always)]
    fn in_i64<T: Integer>(function: impl Fn(i64, i64) -> i64) -> impl Fn(T, T) -> T {
        move |a, b| T::wrapping(function(a.into(), b.into()))
    }
    let mut one_by_one = |function: fn(i64, i64) -> i64| {
        for ((y, &a), &b) in y.iter_mut().zip(a.iter().cycle()).zip(b.iter().cycle()) {
            *y = in_i64(function)(a, b);
        }
    };
    match kind {
        Kind::Div => one_by_one(divide),
        Kind::Pow => one_by_one(power),
        Kind::Add => zip(isa, a, b, y, in_i64(i64::wrapping_add)),
        Kind::Sub => zip(isa, a, b, y, in_i64(i64::wrapping_sub)),
        Kind::Mul => zip(isa, a, b, y, in_i64(i64::wrapping_mul)),
        Kind::Minimum => zip(isa, a, b, y, T::min),
        Kind::Maximum => zip(isa, a, b, y, T::max),
    }
}

fn divide(a: i64, b: i64) -> i64 {
    if b == 0 { 0 } else { a.wrapping_div(b) }
}

fn power(mut base: i64, exponent: i64) -> i64 {
    if exponent < 0 {
        base = divide(1, base);
    }
    let (mut result, mut bits) = (1i64, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        (base, bits) = (base.wrapping_mul(base), bits >> 1);
    }
    result
}
