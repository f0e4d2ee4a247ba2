//! Functions of one element.

use std::ops::Neg;

use compute_core::op::{Unary, UnaryFunction, UnaryInPlace, UnaryKind as Kind};
use compute_core::{DType, Result};

use super::binary;
use super::elementwise::{COPY_NANOS, each_block, each_block_in_place};
use crate::dtypes::{is_float, share};
use crate::float::{Float, with_float};
use crate::line::map_scalars;
use crate::math::{self, double};
use crate::simd::{Isa, Lanes, Register, Vector, each_vector, vectorize, vectorize_loop};
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Unary) -> bool {
    share(is_float, [op.x(), op.y()])
}

pub(super) fn supports_in_place(op: &UnaryInPlace) -> bool {
    is_float(op.y().dtype())
}

pub(super) fn run<'a>(isa: Isa, op: &'a Unary, call: &mut Call<'a>) -> Result<()> {
    let function = op.function();
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    with_float!(y.dtype(), T => each_block(isa, [x], y, nanos(function, y.dtype()), &|[x], mut y| {
        let x = x.read::<T>(isa)?;
        y.write(isa, |y| T::apply(isa, function, &x, y))
    }))
}

pub(super) fn run_in_place<'a>(isa: Isa, op: &'a UnaryInPlace, call: &mut Call<'a>) -> Result<()> {
    let function = op.function();
    let y = call.view_mut(op.y())?;
    with_float!(y.dtype(), T => each_block_in_place(isa, [], y, nanos(function, y.dtype()), &|[], mut y| {
        let x = y.as_line().copied::<T>(isa)?;
        y.write(isa, |y| T::apply(isa, function, &x, y))
    }))
}

/// Roughly the time for one element, with AVX2 on Zen 3.
pub(super) fn nanos(function: UnaryFunction, dtype: DType) -> f32 {
    match function.kind() {
        Kind::Sqrt | Kind::Relu | Kind::Affine | Kind::Abs | Kind::Neg | Kind::Sign => {
            1.5 * COPY_NANOS
        }
        _ if dtype == DType::F64 => 2.0,
        Kind::Sin | Kind::Cos | Kind::Powf => 2.0,
        _ => 0.6,
    }
}

/// Has a kernel for every row of core's table.
pub(super) trait Apply: Float {
    fn apply(isa: Isa, function: UnaryFunction, x: &[Self], y: &mut [Self]);
}

impl Apply for f32 {
    fn apply(isa: Isa, function: UnaryFunction, x: &[f32], y: &mut [f32]) {
        macro_rules! map {
            ($function:expr) => {
                vectorize!(isa, V => map_vectors::<<V as Register>::Wide>(x, y, #[inline(always)] |x| $function(x)))
            };
        }
        // For a function of one f32, whose loop the compiler vectorises.
        macro_rules! map_each {
            ($function:expr) => {
                vectorize!(isa, V => map_scalars(x, y, #[inline(always)] |x| $function(x)))
            };
        }
        let [first, second] = function.options().map(|option| option as f32);
        match function.kind() {
            Kind::GeluErf => map!(math::gelu_erf),
            Kind::GeluTanh => map!(math::gelu_tanh),
            Kind::Exp => map!(math::exp),
            Kind::Tanh => map!(math::tanh),
            Kind::Silu => map!(math::silu),
            Kind::Log => map_each!(math::log),
            Kind::Sqrt => map_each!(f32::sqrt),
            Kind::Relu => map_simply(isa, x, y, relu),
            Kind::Affine => vectorize!(isa, V => {
                let (scale, shift) = (V::splat(first), V::splat(second));
                map_vectors::<V>(x, y, #[inline(always)] |x| x.mul_add(scale, shift));
            }),
            Kind::Sin => {
                map_each!(math::sin::<V>);
                mend_large_angles(isa, x, y, libm::sinf);
            }
            Kind::Cos => {
                map_each!(math::cos::<V>);
                mend_large_angles(isa, x, y, libm::cosf);
            }
            Kind::Abs => map_simply(isa, x, y, f32::abs),
            Kind::Neg => map_simply(isa, x, y, f32::neg),
            Kind::Reciprocal => map_each!(f32::recip),
            Kind::Erf => map!(math::erf),
            Kind::Floor => map_simply(isa, x, y, f32::floor),
            Kind::Ceil => map_simply(isa, x, y, f32::ceil),
            Kind::Round => map_simply(isa, x, y, f32::round_ties_even),
            Kind::RoundAway => map_simply(isa, x, y, f32::round),
            Kind::Sign => map_simply(isa, x, y, sign),
            Kind::Sigmoid => map!(math::sigmoid),
            Kind::Elu => vectorize!(isa, V => {
                map_vectors::<V>(x, y, #[inline(always)] |x| math::elu(x, V::splat(first)));
            }),
            Kind::Powf => power(isa, x, first, y),
        }
    }
}

impl Apply for f64 {
    fn apply(isa: Isa, function: UnaryFunction, x: &[f64], y: &mut [f64]) {
        macro_rules! map {
            ($function:expr $(, $option:expr)*) => {
                vectorize!(isa, V => map_scalars(x, y, #[inline(always)] |x| $function(x $(, $option)*)))
            };
        }
        let [first, second] = function.options();
        match function.kind() {
            Kind::GeluErf => map!(double::gelu_erf::<V>),
            Kind::GeluTanh => map!(double::gelu_tanh::<V>),
            Kind::Exp => map!(double::exp::<V>),
            Kind::Tanh => map!(double::tanh::<V>),
            Kind::Silu => map!(double::silu::<V>),
            Kind::Log => map!(double::log::<V>),
            Kind::Sqrt => map!(f64::sqrt),
            Kind::Relu => map_simply(isa, x, y, relu),
            Kind::Affine => map!(f64::mul_add, first, second),
            Kind::Sin => {
                map!(double::sin::<V>);
                mend_large_angles(isa, x, y, f64::sin);
            }
            Kind::Cos => {
                map!(double::cos::<V>);
                mend_large_angles(isa, x, y, f64::cos);
            }
            Kind::Abs => map_simply(isa, x, y, f64::abs),
            Kind::Neg => map_simply(isa, x, y, f64::neg),
            Kind::Reciprocal => map!(f64::recip),
            Kind::Erf => map!(double::erf::<V>),
            Kind::Floor => map_simply(isa, x, y, f64::floor),
            Kind::Ceil => map_simply(isa, x, y, f64::ceil),
            Kind::Round => map_simply(isa, x, y, f64::round_ties_even),
            Kind::RoundAway => map_simply(isa, x, y, f64::round),
            Kind::Sign => map_simply(isa, x, y, sign),
            Kind::Sigmoid => map!(double::sigmoid::<V>),
            Kind::Elu => map!(double::elu::<V>, first),
            Kind::Powf => power(isa, x, first, y),
        }
    }
}

/// For a function of an instruction or two.
fn map_simply<T: Float>(isa: Isa, x: &[T], y: &mut [T], function: impl Fn(T) -> T) {
    vectorize_loop!(isa, map_scalars(x, y, &function));
}

fn power<T: Float>(isa: Isa, x: &[T], exponent: T, y: &mut [T]) {
    if exponent.into() == 2.0 {
        return binary::multiply(isa, x, x, y);
    }
    let exponents = [exponent; 256];
    for (x, y) in x.chunks(exponents.len()).zip(y.chunks_mut(exponents.len())) {
        T::powers(isa, x, &exponents[..x.len()], y);
    }
}

#[inline(always)]
fn map_vectors<V: Vector>(x: &[f32], y: &mut [f32], function: impl Fn(V) -> V) {
    let y = &mut y[..x.len()];
    each_vector::<V>(
        x.len(),
        #[inline(always)]
        |range| function(V::load(&x[range.clone()])).store(&mut y[range]),
    );
}

#[inline(always)]
fn relu<T: Float>(x: T) -> T {
    if x < T::zeroed() { T::zeroed() } else { x }
}

#[inline(always)]
fn sign<T: Float>(x: T) -> T {
    let positive = if x > T::zeroed() { T::from_f64(1.0) } else { x };
    if x < T::zeroed() {
        T::from_f64(-1.0)
    } else {
        positive
    }
}

fn mend_large_angles<T: Float>(isa: Isa, x: &[T], y: &mut [T], function: fn(T) -> T) {
    let largest = T::from_f64(math::LARGEST_ANGLE.into());
    let is_large = |x: T| (x > largest) | (x < -largest);
    // A fold has no early exit, and so is vectorised.
    if vectorize_loop!(isa, x.iter().fold(false, |any, &x| any | is_large(x))) {
        for (y, &x) in y.iter_mut().zip(x).filter(|(_, x)| is_large(**x)) {
            *y = function(x);
        }
    }
}
