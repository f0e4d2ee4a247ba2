//! What ops on both floats and integers compute in.

use bytemuck::Pod;
use compute_core::{DType, Result};

use crate::line::{Line, LineMut, Values, map_scalars, with_bits};
use crate::rounding::{Source, cast_into, cast_slice};
use crate::scratch::Scratch;
use crate::simd::Isa;

pub(crate) trait Number: Pod + PartialOrd + Source {
    /// What a sum is kept in.
    type Total: Total;
    /// If so, the compiler may reorder a fold, and finds its own lanes for it.
    const IS_INTEGER: bool;
    /// No number is less.
    const LOWEST: Self;

    /// The values of a line whose dtype computes in this type. i64 takes every integer dtype.
    fn read(line: Line<'_>, isa: Isa) -> Result<Values<'_, Self>>;

    fn total(self) -> Self::Total;

    /// The largest `term` of any value, or NaN if one is.
    fn largest_of<T: Copy>(values: &[T], term: impl Fn(T) -> Self) -> Self;

    /// If `reverses`, a number whose order among others is the opposite; twice gives it back.
    fn mirrored(self, reverses: bool) -> Self;
}

pub(crate) trait Total: Number {
    fn plus(self, other: Self) -> Self;

    fn divided_by(self, count: usize) -> Self;

    /// Rounds or wraps each value to the dtype of `y`.
    fn store(isa: Isa, values: &[Self], y: LineMut<'_>) -> Result<()>;
}

pub(crate) trait Integer: Number + Ord + Into<i64> {
    fn wrapping(value: i64) -> Self;
}

macro_rules! floats {
    ($($T:ty: $bits:ty, $signed:ty);*) => {$(
        impl Number for $T {
            type Total = f64;
            const IS_INTEGER: bool = false;
            const LOWEST: Self = Self::NEG_INFINITY;

            #[inline(always)]
            fn read(line: Line<'_>, isa: Isa) -> Result<Values<'_, Self>> {
                line.read(isa)
            }

            #[inline(always)]
            fn total(self) -> f64 {
                self.into()
            }

            /// By its bits, since the compiler vectorises extremes of integers alone.
            #[inline(always)]
            fn largest_of<T: Copy>(values: &[T], term: impl Fn(T) -> Self) -> Self {
                let (mut least, mut most, mut widest) = (Self::LOWEST.to_bits() as $signed, <$signed>::MIN, 0);
                for &value in values {
                    let bits = term(value).to_bits() as $signed;
                    (least, most) = (least.min(bits), most.max(bits));
                    widest = widest.max(bits & <$signed>::MAX);
                }
                // Of negative numbers, the largest has the least bits.
                let largest = Self::from_bits(if most < 0 { least } else { most } as $bits);
                if Self::from_bits(widest as $bits).is_nan() { Self::NAN } else { largest }
            }

            #[inline(always)]
            fn mirrored(self, reverses: bool) -> Self {
                Self::from_bits(self.to_bits() ^ <$bits>::from(reverses).rotate_right(1))
            }
        }
    )*};
}
floats!(f32: u32, i32; f64: u64, i64);

macro_rules! integers {
    ($($T:ty: $read:expr),*) => {$(
        impl Number for $T {
            type Total = i64;
            const IS_INTEGER: bool = true;
            const LOWEST: Self = Self::MIN;

            #[inline(always)]
            fn read(line: Line<'_>, isa: Isa) -> Result<Values<'_, Self>> {
                $read(line, isa)
            }

            #[inline(always)]
            fn total(self) -> i64 {
                self.into()
            }

            #[inline(always)]
            fn largest_of<T: Copy>(values: &[T], term: impl Fn(T) -> Self) -> Self {
                let mut largest = Self::MIN;
                for &value in values {
                    largest = largest.max(term(value));
                }
                largest
            }

            #[inline(always)]
            fn mirrored(self, reverses: bool) -> Self {
                self ^ Self::from(reverses).wrapping_neg()
            }
        }

        impl Integer for $T {
            #[inline(always)]
            fn wrapping(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
integers!(u8: unchanged, u32: unchanged, i16: unchanged, i32: unchanged, i64: widened);

#[inline(always)]
fn unchanged<T: Pod>(line: Line<'_>, _: Isa) -> Result<Values<'_, T>> {
    line.bits()
}

#[inline(always)]
fn widened(line: Line<'_>, isa: Isa) -> Result<Values<'_, i64>> {
    fn widen(line: Line<'_>, isa: Isa) -> Result<Scratch<i64>> {
        let mut wide = Scratch::new(line.len())?;
        with_integer!(line.dtype(), T => cast_slice::<T, i64>(isa, &line.bits()?, &mut wide));
        Ok(wide)
    }
    match line.dtype() {
        DType::I64 => line.bits(),
        _ => widen(line, isa).map(Values::Copied),
    }
}

impl Total for f64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn divided_by(self, count: usize) -> Self {
        self / count as f64
    }

    fn store(isa: Isa, values: &[Self], y: LineMut<'_>) -> Result<()> {
        cast_into(isa, values, y)
    }
}

impl Total for i64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn divided_by(self, count: usize) -> Self {
        self / count as i64
    }

    fn store(_: Isa, values: &[Self], mut y: LineMut<'_>) -> Result<()> {
        if y.as_line().dtype() == DType::I64 {
            return y.write_bits(|y| y.copy_from_slice(values));
        }
        with_bits!(y.as_line().dtype(), T => y.write_bits(|y| map_scalars(values, y, |value| value as T)))
    }
}

/// Evaluates `$body` with `$T` as the [`Integer`] of `$dtype`.
macro_rules! with_integer {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::number::with_integer!($dtype, $T => $body;
            compute_core::DType::U8 => u8,
            compute_core::DType::U32 => u32,
            compute_core::DType::I16 => i16,
            compute_core::DType::I32 => i32,
            _ => i64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($case:pat => $integer:ty),*) => {
        match $dtype {
            $($case => {
                type $T = $integer;
                $body
            })*
        }
    };
}
pub(crate) use with_integer;

/// Evaluates `$body` with `$T` as the narrowest [`Number`] that holds `$dtype`.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $crate::dtypes::is_integer($dtype) {
            $crate::number::with_integer!($dtype, $T => $body)
        } else {
            $crate::float::with_float!($dtype, $T => $body)
        }
    };
}
pub(crate) use with_number;

/// Like [`with_number`], but every integer is an i64, which makes less code.
macro_rules! with_wide_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $crate::dtypes::is_integer($dtype) {
            type $T = i64;
            $body
        } else {
            $crate::float::with_float!($dtype, $T => $body)
        }
    };
}
pub(crate) use with_wide_number;
