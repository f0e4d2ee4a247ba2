//! Functions of one element.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, SQRT_2};

use compute_core::op::{GeluForm, Unary, UnaryFunction, UnaryInPlace};
use compute_core::{DType, Result};

use super::elementwise::{COPY_NANOS, each_block};
use crate::dtypes::{is_float, share};
use crate::error::unsupported;
use crate::line::{Float, with_float};
use crate::math;
use crate::simd::{Isa, Register, Vector, each_vector, vectorize};
use crate::view::{Call, Operands};

pub(super) fn supports(op: &Unary) -> bool {
    share(is_float, [op.x(), op.y()]) && Function::of(op.function()).is_some()
}

pub(super) fn supports_in_place(op: &UnaryInPlace) -> bool {
    is_float(op.y().dtype()) && Function::of(op.function()).is_some()
}

pub(super) fn run<'a>(isa: Isa, op: &'a Unary, call: &mut Call<'a>) -> Result<()> {
    let function = Function::of(op.function()).ok_or_else(|| unsupported(call.op()))?;
    let (x, y) = (call.view(op.x())?, call.view_mut(op.y())?);
    with_float!(y.dtype(), T => each_block([x], y, function.nanos(y.dtype()), &|[x], mut y| {
        let x = x.read::<T>(isa)?;
        y.write(isa, |y| T::apply(isa, function, &x, y))
    }))
}

pub(super) fn run_in_place<'a>(isa: Isa, op: &'a UnaryInPlace, call: &mut Call<'a>) -> Result<()> {
    let function = Function::of(op.function()).ok_or_else(|| unsupported(call.op()))?;
    let y = call.view_mut(op.y())?;
    with_float!(y.dtype(), T => each_block([], y, function.nanos(y.dtype()), &|[], mut y| {
        let x = y.as_line().copied::<T>(isa)?;
        y.write(isa, |y| T::apply(isa, function, &x, y))
    }))
}

/// The functions that have kernels.
#[derive(Clone, Copy)]
pub(super) enum Function {
    GeluErf,
    GeluTanh,
    Exp,
    Sqrt,
    Tanh,
    Silu,
    Relu,
    Affine { scale: f64, shift: f64 },
}

impl Function {
    pub fn of(function: UnaryFunction) -> Option<Self> {
        Some(match function {
            UnaryFunction::Gelu(GeluForm::Erf) => Self::GeluErf,
            UnaryFunction::Gelu(GeluForm::Tanh) => Self::GeluTanh,
            UnaryFunction::Exp => Self::Exp,
            UnaryFunction::Sqrt => Self::Sqrt,
            UnaryFunction::Tanh => Self::Tanh,
            UnaryFunction::Silu => Self::Silu,
            UnaryFunction::Relu => Self::Relu,
            UnaryFunction::Affine { scale, shift } => Self::Affine { scale, shift },
            _ => return None,
        })
    }

    /// Roughly the time for one element, with AVX2 on Zen 3.
    fn nanos(self, dtype: DType) -> f32 {
        match self {
            Self::Sqrt | Self::Relu | Self::Affine { .. } => 1.5 * COPY_NANOS,
            _ if dtype == DType::F64 => 15.0,
            _ => 0.6,
        }
    }
}

pub(super) trait Apply: Float {
    fn apply(isa: Isa, function: Function, x: &[Self], y: &mut [Self]);
}

impl Apply for f32 {
    fn apply(isa: Isa, function: Function, x: &[f32], y: &mut [f32]) {
        macro_rules! map {
            ($function:expr) => {
                vectorize!(isa, V => map_vectors::<<V as Register>::Wide>(x, y, #[inline(always)] |x| $function(x)))
            };
        }
        match function {
            Function::GeluErf => map!(math::gelu_erf),
            Function::GeluTanh => map!(math::gelu_tanh),
            Function::Exp => map!(math::exp),
            Function::Tanh => map!(math::tanh),
            Function::Silu => map!(math::silu),
            Function::Sqrt => vectorize!(isa, V => map_scalars(x, y, f32::sqrt)),
            Function::Relu => vectorize!(isa, V => map_scalars(x, y, relu)),
            Function::Affine { scale, shift } => vectorize!(isa, V => {
                let (scale, shift) = (V::splat(scale as f32), V::splat(shift as f32));
                map_vectors::<V>(x, y, #[inline(always)] |x| x.mul_add(scale, shift));
            }),
        }
    }
}

impl Apply for f64 {
    fn apply(_: Isa, function: Function, x: &[f64], y: &mut [f64]) {
        match function {
            Function::GeluErf => {
                map_scalars(x, y, |x| gated(x, 0.5 * libm::erfc(-x * FRAC_1_SQRT_2)))
            }
            Function::GeluTanh => map_scalars(x, y, |x| {
                gated(
                    x,
                    sigmoid(SQRT_2 * FRAC_2_SQRT_PI * (x + 0.044715 * x * x * x)),
                )
            }),
            Function::Exp => map_scalars(x, y, f64::exp),
            Function::Tanh => map_scalars(x, y, f64::tanh),
            Function::Silu => map_scalars(x, y, |x| gated(x, sigmoid(x))),
            Function::Sqrt => map_scalars(x, y, f64::sqrt),
            Function::Relu => map_scalars(x, y, relu),
            Function::Affine { scale, shift } => map_scalars(x, y, |x| x.mul_add(scale, shift)),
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
