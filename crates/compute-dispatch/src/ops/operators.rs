//! `+`, `-`, `*` and `/`. None takes a `Tensor` by value on its left: with the trait in scope,
//! `x.add(&y)` would then move `x`.

use std::ops::{Add, Div, Mul, Neg, Sub};

use compute_core::op::BinaryFunction;
use compute_core::{DType, Result};

use super::argument::{Argument, TensorOrNumber};
use crate::Tensor;

macro_rules! operators {
    ($($operator:ident::$method:ident),*) => {$(
        impl<T: TensorOrNumber> $operator<T> for &Tensor {
            type Output = Result<Tensor>;

            fn $method(self, other: T) -> Result<Tensor> {
                apply(BinaryFunction::$operator, self, other.argument()?, Side::Left)
            }
        }

        impl $operator<&Tensor> for Result<Tensor> {
            type Output = Self;

            fn $method(self, other: &Tensor) -> Self {
                self?.binary(BinaryFunction::$operator, other)
            }
        }

        impl $operator<&Tensor> for f64 {
            type Output = Result<Tensor>;

            fn $method(self, other: &Tensor) -> Result<Tensor> {
                apply(BinaryFunction::$operator, other, Argument::Number(self.into()), Side::Right)
            }
        }
    )*};
}
operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl Neg for &Tensor {
    type Output = Result<Tensor>;

    fn neg(self) -> Result<Tensor> {
        Tensor::neg(self)
    }
}

/// Where the tensor stands.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

fn apply(function: BinaryFunction, x: &Tensor, other: Argument, side: Side) -> Result<Tensor> {
    let dtype = x.dtype();
    // Adding -0 changes nothing, not even the sign of a zero.
    match (function, side, x.float_option(&other)) {
        (BinaryFunction::Add, _, Some(number)) => x.affine(1.0, number),
        (BinaryFunction::Sub, Side::Left, Some(number)) => x.affine(1.0, -number),
        (BinaryFunction::Sub, Side::Right, Some(number)) => x.affine(-1.0, number),
        (BinaryFunction::Mul, _, Some(number)) => x.affine(number, -0.0),
        // The reciprocal's own rounding is far below that of a 16-bit result.
        (_, Side::Left, Some(number)) if dtype.is_half() && (number.recip() as f32).is_normal() => {
            x.affine(number.recip(), -0.0)
        }
        (_, _, Some(_)) if dtype.is_half() => {
            apply(function, &x.cast(DType::F32)?, other, side)?.cast(dtype)
        }
        (_, Side::Left, _) => x.binary(function, &other.beside(function.name(), x)?),
        (_, Side::Right, _) => other.beside(function.name(), x)?.binary(function, x),
    }
}
