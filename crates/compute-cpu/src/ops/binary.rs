//! Arithmetic on pairs of elements.

use compute_core::Result;
use compute_core::op::{Binary, BinaryFunction, BinaryInPlace, BinaryKind as Kind};

use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_float, share};
use crate::line::{Float, with_float};
use crate::simd::{Isa, vectorize};
use crate::view::{Call, Operands};

fn nanos(function: BinaryFunction) -> f32 {
    if function == BinaryFunction::Pow {
        3.0
    } else {
        1.5 * COPY_NANOS
    }
}

pub(super) fn supports(op: &Binary) -> bool {
    share(is_float, [op.a(), op.b(), op.y()])
}

pub(super) fn supports_in_place(op: &BinaryInPlace) -> bool {
    share(is_float, [op.b(), op.y()])
}

pub(super) fn run<'a>(isa: Isa, op: &'a Binary, call: &mut Call<'a>) -> Result<()> {
    let (inputs, y) = (
        [call.view(op.a())?, call.view(op.b())?],
        call.view_mut(op.y())?,
    );
    with_float!(y.dtype(), T => {
        let kernel = kernel::<T>(op.function());
        each_block(inputs, y, nanos(op.function()), &|[a, b], mut y| {
            let (a, b) = (a.read(isa)?, b.read(isa)?);
            y.write(isa, |y| kernel(isa, &a, &b, y))
        })
    })
}

pub(super) fn run_in_place<'a>(isa: Isa, op: &'a BinaryInPlace, call: &mut Call<'a>) -> Result<()> {
    let (b, y) = (call.view(op.b())?, call.view_mut(op.y())?);
    with_float!(y.dtype(), T => {
        let kernel = kernel::<T>(op.function());
        each_block([b], y, nanos(op.function()), &|[b], mut y| {
            let (a, b) = (y.as_line().copied(isa)?, b.read(isa)?);
            y.write(isa, |y| kernel(isa, &a, &b, y))
        })
    })
}

type Kernel<T> = fn(Isa, &[T], &[T], &mut [T]);

fn kernel<T: Float>(function: BinaryFunction) -> Kernel<T> {
    match function.kind() {
        Kind::Add => add,
        Kind::Sub => |isa, a, b, y| zip(isa, a, b, y, T::sub),
        Kind::Mul => |isa, a, b, y| zip(isa, a, b, y, T::mul),
        Kind::Div => |isa, a, b, y| zip(isa, a, b, y, T::div),
        Kind::Minimum => |isa, a, b, y| zip(isa, a, b, y, minimum),
        Kind::Maximum => |isa, a, b, y| zip(isa, a, b, y, maximum),
        Kind::Pow => |isa, a, b, y| zip(isa, a, b, y, T::pow),
    }
}

pub(super) fn add<T: Float>(isa: Isa, a: &[T], b: &[T], y: &mut [T]) {
    zip(isa, a, b, y, T::add);
}

/// No step short-circuits, so that the loop around it is vectorised.
#[inline(always)]
fn minimum<T: Float>(a: T, b: T) -> T {
    let a_is_negative = a.into().is_sign_negative();
    if (a < b) | a.is_nan() | ((a == b) & a_is_negative) {
        a
    } else {
        b
    }
}

#[inline(always)]
fn maximum<T: Float>(a: T, b: T) -> T {
    -minimum(-a, -b)
}

pub(super) fn zip<T: Copy, Y>(
    isa: Isa,
    a: &[T],
    b: &[T],
    y: &mut [Y],
    function: impl Fn(T, T) -> Y,
) {
    vectorize!(isa, V => for ((y, &a), &b) in y.iter_mut().zip(a).zip(b) {
        *y = function(a, b);
    });
}
