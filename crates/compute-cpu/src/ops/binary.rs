//! Arithmetic on pairs of elements.

use compute_core::Result;
use compute_core::op::{Binary, BinaryFunction, BinaryInPlace, BinaryKind as Kind};

use super::elementwise::{COPY_NANOS, each_block, each_block_in_place};
use crate::dtypes::{is_float, share};
use crate::float::{Float, with_float};
use crate::line::{Line, REPEATS};
use crate::simd::{Isa, vectorize_loop};
use crate::view::{Call, Operands};
use crate::walk::pieces;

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
        each_block(isa, inputs, y, nanos(op.function()), &|[a, b], mut y| {
            let (a, b) = (operand(op.function(), a).read(isa)?, operand(op.function(), b).read(isa)?);
            y.write(isa, |y| kernel(isa, &a, &b, y))
        })
    })
}

pub(super) fn run_in_place<'a>(isa: Isa, op: &'a BinaryInPlace, call: &mut Call<'a>) -> Result<()> {
    let (b, y) = (call.view(op.b())?, call.view_mut(op.y())?);
    with_float!(y.dtype(), T => {
        let kernel = kernel::<T>(op.function());
        each_block_in_place(isa, [b], y, nanos(op.function()), &|[b], mut y| {
            let (a, b) = (y.as_line().copied(isa)?, operand(op.function(), b).read(isa)?);
            y.write(isa, |y| kernel(isa, &a, &b, y))
        })
    })
}

/// Every kernel but that of powers is a [`zip`].
#[inline]
fn operand(function: BinaryFunction, line: Line<'_>) -> Line<'_> {
    if function == BinaryFunction::Pow {
        line
    } else {
        line.shortened()
    }
}

type Kernel<T> = fn(Isa, &[T], &[T], &mut [T]);

fn kernel<T: Float>(function: BinaryFunction) -> Kernel<T> {
    match function.kind() {
        Kind::Add => add,
        Kind::Sub => |isa, a, b, y| zip(isa, a, b, y, T::sub),
        Kind::Mul => multiply,
        Kind::Div => |isa, a, b, y| zip(isa, a, b, y, T::div),
        Kind::Minimum => |isa, a, b, y| zip(isa, a, b, y, minimum),
        Kind::Maximum => |isa, a, b, y| zip(isa, a, b, y, maximum),
        Kind::Pow => T::powers,
    }
}

pub(super) fn add<T: Float>(isa: Isa, a: &[T], b: &[T], y: &mut [T]) {
    zip(isa, a, b, y, T::add);
}

pub(super) fn multiply<T: Float>(isa: Isa, a: &[T], b: &[T], y: &mut [T]) {
    zip(isa, a, b, y, T::mul);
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

/// `a` and `b` may be [shortened](Line::shortened).
pub(super) fn zip<T: Copy, Y>(
    isa: Isa,
    a: &[T],
    b: &[T],
    y: &mut [Y],
    function: impl Fn(T, T) -> Y,
) {
    vectorize_loop!(isa, zip_here(a, b, y, function));
}

/// [`zip`] with the caller's instruction set.
#[inline(always)]
pub(super) fn zip_here<T: Copy, Y>(a: &[T], b: &[T], y: &mut [Y], function: impl Fn(T, T) -> Y) {
    let len = y.len();
    let step = if a.len().min(b.len()) < len {
        REPEATS
    } else {
        len
    };
    for piece in pieces(len, step) {
        let a = if a.len() < len { a } else { &a[piece.start..] };
        let b = if b.len() < len { b } else { &b[piece.start..] };
        for ((y, &a), &b) in y[piece].iter_mut().zip(a).zip(b) {
            *y = function(a, b);
        }
    }
}
