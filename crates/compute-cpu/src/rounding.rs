//! From any type of number to any dtype, as [`Scalar`] does it, in loops that are vectorised.

use bytemuck::{Pod, pod_read_unaligned};
use compute_core::{DType, Result, Scalar};

use crate::line::{LineMut, map_scalars, with_bits};
use crate::simd::{Isa, vectorize, vectorize_loop};

/// Rounds to the nearest float, or truncates and saturates to an integer.
pub(crate) trait Cast<T>: Copy {
    fn cast(self) -> T;
}

pub(crate) trait Source:
    Cast<u8> + Cast<u32> + Cast<i16> + Cast<i32> + Cast<i64> + Cast<f32> + Cast<f64> + Into<Scalar>
{
    /// Rounded to odd, so that rounding it again to 16 bits gives what rounding once would.
    fn to_odd_f32(self) -> f32;
}

macro_rules! casts {
    ([$($S:ty),*] to $targets:tt by $body:ident) => {
        $(casts!($S => $targets by $body);)*
    };
    ($S:ty => [$($T:ty),*] by $body:ident) => {$(
        impl Cast<$T> for $S {
            #[inline(always)]
            fn cast(self) -> $T {
                $body!(self, $S, $T)
            }
        }
    )*};
}

macro_rules! rounding {
    ($x:expr, $S:ty, $T:ty) => {
        $x as $T
    };
}

macro_rules! clamping {
    ($x:expr, $S:ty, $T:ty) => {
        ($x as i64).max(<$T>::MIN as i64).min(<$T>::MAX as i64) as $T
    };
}

/// What `as` does, which on x86 the compiler leaves scalar.
macro_rules! truncating {
    ($x:expr, $S:ty, $T:ty) => {{
        let (least, end) = (<$T>::MIN as $S, (<$T>::MAX as f64 + 1.0) as $S);
        // NaN becomes the least value, which is right if that is 0.
        let number = if least != 0.0 && $x.is_nan() { 0.0 } else { $x };
        let raised = if number > least { number } else { least };
        let inside = if raised < end.next_down() {
            raised
        } else {
            end.next_down()
        };
        // SAFETY: it is a number, and in range.
        let whole: $T = unsafe { inside.to_int_unchecked() };
        if <$T>::MAX as $S == end && $x >= end {
            <$T>::MAX
        } else {
            whole
        }
    }};
}

casts!([u8, u32, i16, i32, i64, f32, f64] to [f32, f64] by rounding);
casts!([u8, u32, i16, i32, i64] to [u8, u32, i16, i32, i64] by clamping);
casts!([f32, f64] to [u8, u32, i16, i32, i64] by truncating);

macro_rules! sources {
    ($($($S:ty),*: $x:ident => $odd:expr;)*) => {$($(
        impl Source for $S {
            #[inline(always)]
            fn to_odd_f32(self) -> f32 {
                let $x = self;
                $odd
            }
        }
    )*)*};
}

sources! {
    u8, i16, f32: x => x.cast();
    u32, i32: x => f64::from(x).to_odd_f32();
    i64: x => {
        // Past 2^53 the lowest 11 bits count only for whether any is set.
        let sticky = (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff;
        (if x.unsigned_abs() >> 53 == 0 { x } else { sticky } as f64).to_odd_f32()
    };
    f64: x => {
        let nearest = x as f32;
        let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > x.abs());
        f32::from_bits(toward_zero | u32::from(f64::from(nearest) != x))
    };
}

/// Casts each of `x` to the dtype of `y`.
pub(crate) fn cast_into<S: Source>(isa: Isa, x: &[S], mut y: LineMut<'_>) -> Result<()> {
    fn each<S: Cast<T>, T: Pod>(isa: Isa, x: &[S], mut y: LineMut<'_>) -> Result<()> {
        y.write_bits(|y| cast_slice::<S, T>(isa, x, y))
    }
    match y.as_line().dtype() {
        DType::U8 => each::<S, u8>(isa, x, y),
        DType::U32 => each::<S, u32>(isa, x, y),
        DType::I16 => each::<S, i16>(isa, x, y),
        DType::I32 => each::<S, i32>(isa, x, y),
        DType::I64 => each::<S, i64>(isa, x, y),
        DType::F32 => each::<S, f32>(isa, x, y),
        DType::F64 => each::<S, f64>(isa, x, y),
        DType::F16 | DType::BF16 => y.write(isa, |y| {
            vectorize_loop!(isa, map_scalars(x, y, S::to_odd_f32))
        }),
        dtype => with_bits!(dtype, T => y.write_bits::<T>(|y| {
            map_scalars(x, y, |x| pod_read_unaligned(&x.into().to_bytes(dtype)[..size_of::<T>()]));
        })),
    }
}

#[inline(never)]
pub(crate) fn cast_slice<S: Cast<T>, T>(isa: Isa, x: &[S], y: &mut [T]) {
    // Only AVX-512 converts integers of 64 bits in vectors.
    if const { size_of::<S>() == 8 || size_of::<T>() == 8 } {
        vectorize!(isa, V => map_scalars(x, y, S::cast));
    } else {
        vectorize_loop!(isa, map_scalars(x, y, S::cast));
    }
}
