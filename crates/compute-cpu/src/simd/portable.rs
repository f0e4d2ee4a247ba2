//! Four lanes in plain Rust, for CPUs without any of the other levels.

use std::ops::{Add, Div, Mul, Sub};

use half::{bf16, f16};

use super::level::Isa;
use super::pair::Pair;
use super::vector::{Lanes, Register, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Portable([f32; 4]);

#[inline(never)]
pub(crate) fn enabled<R>(_: Isa, body: impl FnOnce() -> R) -> R {
    body()
}

macro_rules! each_lane {
    ($lane:ident => $value:expr) => {
        each_lane!($lane in [0, 1, 2, 3] => $value)
    };
    ($lane:ident in [$($index:literal),*] => $value:expr) => {
        Portable([$({ let $lane = $index; $value }),*])
    };
}

macro_rules! lane_operators {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator for Portable {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                each_lane!(i => self.0[i].$method(other.0[i]))
            }
        }
    )*};
}
lane_operators!(Add::add, Sub::sub, Mul::mul, Div::div);

#[inline(always)]
pub(super) fn padded<T: Copy, const N: usize>(values: &[T], padding: T) -> [T; N] {
    values.first_chunk().copied().unwrap_or_else(|| {
        let mut lanes = [padding; N];
        lanes[..values.len()].copy_from_slice(values);
        lanes
    })
}

#[inline(always)]
pub(super) fn store_first<T: Copy, const N: usize>(lanes: [T; N], values: &mut [T]) {
    match values.first_chunk_mut() {
        Some(whole) => *whole = lanes,
        None => values.copy_from_slice(&lanes[..values.len()]),
    }
}

impl Lanes for Portable {
    type Element = f32;
    const LANES: usize = 4;

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        Self(padded(values, padding))
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        store_first(self.0, values);
    }

    #[inline(always)]
    fn quick_mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        (self.0[0] + self.0[2]) + (self.0[1] + self.0[3])
    }
}

impl Vector for Portable {
    /// The product is exact in f64. Without FMA, `f32::mul_add` would be a slow library call.
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        each_lane!(i => (self.0[i] as f64 * factor.0[i] as f64 + addend.0[i] as f64) as f32)
    }

    #[inline(always)]
    fn at_least(self, bound: Self) -> Self {
        each_lane!(i => if bound.0[i] > self.0[i] { bound.0[i] } else { self.0[i] })
    }

    #[inline(always)]
    fn at_most(self, bound: Self) -> Self {
        each_lane!(i => if bound.0[i] < self.0[i] { bound.0[i] } else { self.0[i] })
    }

    #[inline(always)]
    fn abs(self) -> Self {
        each_lane!(i => self.0[i].abs())
    }

    #[inline(always)]
    fn select_by_sign(self, negative: Self, positive: Self) -> Self {
        each_lane!(i => if self.0[i].is_sign_negative() { negative.0[i] } else { positive.0[i] })
    }

    #[inline(always)]
    fn low_bits_to_exponent(self) -> Self {
        each_lane!(i => f32::from_bits(self.0[i].to_bits() << 23))
    }

    #[inline(always)]
    fn max(self) -> f32 {
        self.0[0].max(self.0[2]).max(self.0[1].max(self.0[3]))
    }
}

impl Register for Portable {
    const COUNT: usize = 16;
    type Wide = Pair<Self>;
    type Double = Double;
    const FUSES: bool = false;

    #[inline(always)]
    fn load_f16(values: &[f16]) -> Self {
        each_lane!(i => values[i].to_f32())
    }

    #[inline(always)]
    fn load_bf16(values: &[bf16]) -> Self {
        each_lane!(i => f32::from_bits(u32::from(values[i].to_bits()) << 16))
    }

    #[inline(always)]
    fn store_f16(self, values: &mut [f16]) {
        values[..Self::LANES].copy_from_slice(&self.0.map(f16::from_f32));
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Double([f64; 2]);

impl Add for Double {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }
}

impl Mul for Double {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self([self.0[0] * other.0[0], self.0[1] * other.0[1]])
    }
}

impl Lanes for Double {
    type Element = f64;
    const LANES: usize = 2;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([value; 2])
    }

    #[inline(always)]
    fn load_or(values: &[f64], padding: f64) -> Self {
        Self(padded(values, padding))
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        store_first(self.0, values);
    }

    #[inline(always)]
    fn quick_mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        self.0[0] + self.0[1]
    }
}
