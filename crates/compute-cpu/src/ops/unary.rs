//! Functions of one element.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};
use std::ops::Neg;

use compute_core::op::{Unary, UnaryFunction, UnaryInPlace, UnaryKind as Kind};
use compute_core::{DType, Result};

use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_float, share};
use crate::line::{Float, with_float};
use crate::math;
use crate::number::map_scalars;
use crate::simd::{Isa, Register, Vector, each_vector, vectorize};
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
    with_float!(y.dtype(), T => each_block([x], y, nanos(function, y.dtype()), &|[x], mut y| {
        let x = x.read::<T>(isa)?;
        y.write(isa, |y| T::apply(isa, function, &x, y))
    }))
}

pub(super) fn run_in_place<'a>(isa: Isa, op: &'a UnaryInPlace, call: &mut Call<'a>) -> Result<()> {
    let function = op.function();
    let y = call.view_mut(op.y())?;
    with_float!(y.dtype(), T => each_block([], y, nanos(function, y.dtype()), &|[], mut y| {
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
        _ if dtype == DType::F64 => 15.0,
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
            Kind::Relu => map_each!(relu),
            Kind::Affine => vectorize!(isa, V => {
                let (scale, shift) = (V::splat(first), V::splat(second));
                map_vectors::<V>(x, y, #[inline(always)] |x| x.mul_add(scale, shift));
            }),
            Kind::Sin => {
                map_each!(math::sin);
                mend_large_angles(x, y, libm::sinf);
            }
            Kind::Cos => {
                map_each!(math::cos);
                mend_large_angles(x, y, libm::cosf);
            }
            Kind::Abs => map_each!(f32::abs),
            Kind::Neg => map_each!(f32::neg),
            Kind::Reciprocal => map_each!(f32::recip),
            Kind::Erf => map!(math::erf),
            Kind::Floor => map_each!(f32::floor),
            Kind::Ceil => map_each!(f32::ceil),
            Kind::Round => map_each!(f32::round_ties_even),
            Kind::RoundAway => map_each!(f32::round),
            Kind::Sign => map_each!(sign),
            Kind::Sigmoid => map!(math::sigmoid),
            Kind::Elu => vectorize!(isa, V => {
                map_vectors::<V>(x, y, #[inline(always)] |x| math::elu(x, V::splat(first)));
            }),
            Kind::Powf => {
                vectorize!(isa, V => map_scalars(x, y, #[inline(always)] |x| math::pow(x, first)))
            }
        }
    }
}

impl Apply for f64 {
    fn apply(_: Isa, function: UnaryFunction, x: &[f64], y: &mut [f64]) {
        let [first, second] = function.options();
        match function.kind() {
            Kind::GeluErf => map_scalars(x, y, |x| gated(x, 0.5 * libm::erfc(-x * FRAC_1_SQRT_2))),
            Kind::GeluTanh => map_scalars(x, y, |x| {
                gated(
                    x,
                    sigmoid(SQRT_2 * FRAC_2_SQRT_PI * (x + 0.044715 * x * x * x)),
                )
            }),
            Kind::Exp => map_scalars(x, y, f64::exp),
            Kind::Tanh => map_scalars(x, y, f64::tanh),
            Kind::Silu => map_scalars(x, y, |x| gated(x, sigmoid(x))),
            Kind::Log => map_scalars(x, y, f64::ln),
            Kind::Sqrt => map_scalars(x, y, f64::sqrt),
            Kind::Relu => map_scalars(x, y, relu),
            Kind::Affine => map_scalars(x, y, |x| x.mul_add(first, second)),
            Kind::Sin => map_scalars(x, y, f64::sin),
            Kind::Cos => map_scalars(x, y, f64::cos),
            Kind::Abs => map_scalars(x, y, f64::abs),
            Kind::Neg => map_scalars(x, y, f64::neg),
            Kind::Reciprocal => map_scalars(x, y, f64::recip),
            Kind::Erf => map_scalars(x, y, libm::erf),
            Kind::Floor => map_scalars(x, y, f64::floor),
            Kind::Ceil => map_scalars(x, y, f64::ceil),
            Kind::Round => map_scalars(x, y, f64::round_ties_even),
            Kind::RoundAway => map_scalars(x, y, f64::round),
            Kind::Sign => map_scalars(x, y, sign),
            Kind::Sigmoid => map_scalars(x, y, sigmoid),
            Kind::Elu => map_scalars(x, y, |x| if x > 0.0 { x } else { first * x.exp_m1() }),
            Kind::Powf => map_scalars(x, y, |x| x.pow(first)),
        }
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

fn mend_large_angles(x: &[f32], y: &mut [f32], function: fn(f32) -> f32) {
    let is_large = |x: f32| x.abs() > math::LARGEST_ANGLE;
    // A fold has no early exit, and so is vectorised.
    if x.iter().fold(false, |any, &x| any | is_large(x)) {
        for (y, &x) in y.iter_mut().zip(x).filter(|(_, x)| is_large(**x)) {
            *y = function(x);
        }
    }
}

/// x times a gate, which wins where it is shut and x is infinite.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { -0.0 } else { x * gate }
}

fn sigmoid(x: f64) -> f64 {
    let e = (-x.abs()).exp();
    (if x < 0.0 { e } else { 1.0 }) / (1.0 + e)
}
