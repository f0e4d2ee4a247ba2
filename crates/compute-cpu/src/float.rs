//! What ops on floats compute in.

use std::ops::{Add, Div, Mul, Neg, Sub};

use compute_core::Element;

use crate::math;
use crate::simd::{Isa, Lanes, Register, vectorize};

/// The type that a float dtype computes in: f64 for itself, and f32 for the others.
pub(crate) trait Float:
    Element
    + Default
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// A register of it.
    type Lanes<V: Register>: Lanes<Element = Self>;

    fn from_f64(value: f64) -> Self;

    fn powers(isa: Isa, bases: &[Self], exponents: &[Self], y: &mut [Self]);

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

impl Float for f32 {
    type Lanes<V: Register> = V;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    fn powers(isa: Isa, bases: &[Self], exponents: &[Self], y: &mut [Self]) {
        vectorize!(isa, V => math::powers::<V>(bases, exponents, y));
    }
}

impl Float for f64 {
    type Lanes<V: Register> = V::Double;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    fn powers(isa: Isa, bases: &[Self], exponents: &[Self], y: &mut [Self]) {
        vectorize!(isa, V => math::double::powers::<V>(bases, exponents, y));
    }
}

/// Evaluates `$body` with `$T` as the [`Float`] that `$dtype` computes in.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $dtype == compute_core::DType::F64 {
            type $T = f64;
            $body
        } else {
            type $T = f32;
            $body
        }
    };
}
pub(crate) use with_float;
