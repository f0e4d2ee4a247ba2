//! Functions of one element.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use compute_core::op::{Unary, UnaryFunction, UnaryInPlace, UnaryKind as Kind};
use compute_core::{DType, Result};

use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_float, share};
use crate::line::{Float, with_float};
use crate::math;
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
        Kind::Sqrt | Kind::Relu | Kind::Affine => 1.5 * COPY_NANOS,
        _ if dtype == DType::F64 => 15.0,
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
                let [scale, shift] = function.options();
                let (scale, shift) = (V::splat(scale as f32), V::splat(shift as f32));
                map_vectors::<V>(x, y, #[inline(always)] |x| x.mul_add(scale, shift));
            }),
        }
    }
}

impl Apply for f64 {
    fn apply(_: Isa, function: UnaryFunction, x: &[f64], y: &mut [f64]) {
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
            Kind::Affine => {
                let [scale, shift] = function.options();
                map_scalars(x, y, |x| x.mul_add(scale, shift));
            }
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
fn map_scalars<T: Copy>(x: &[T], y: &mut [T], function: impl Fn(T) -> T) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = function(x);
    }
}

#[inline(always)]
fn relu<T: Float>(x: T) -> T {
    if x < T::zeroed() { T::zeroed() } else { x }
}

/// x times a gate, which wins where it is shut and x is infinite.
fn gated(x: f64, gate: f64) -> f64 {
    if gate == 0.0 { -0.0 } else { x * gate }
}

fn sigmoid(x: f64) -> f64 {
    let e = (-x.abs()).exp();
    (if x < 0.0 { e } else { 1.0 }) / (1.0 + e)
}
