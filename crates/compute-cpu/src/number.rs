//! What ops on both floats and integers compute in. Every integer dtype computes in i64.

use bytemuck::{Pod, pod_read_unaligned};
use compute_core::{DType, Result, Scalar};

use crate::line::{Line, LineMut, Values, with_bits};
use crate::scratch::Scratch;
use crate::simd::Isa;

pub(crate) trait Number: Pod + PartialOrd {
    /// What a sum is kept in.
    type Total: Total;

    /// The values of a line whose dtype computes in this type.
    fn read(line: Line<'_>, isa: Isa) -> Result<Values<'_, Self>>;

    fn total(self) -> Self::Total;
}

pub(crate) trait Total: Number {
    fn plus(self, other: Self) -> Self;

    fn divided_by(self, count: usize) -> Self;

    /// Rounds or wraps each value to the dtype of `y`.
    fn store(values: &[Self], y: LineMut<'_>) -> Result<()>;
}

macro_rules! floats {
    ($($T:ty),*) => {$(
        impl Number for $T {
            type Total = f64;

            #[inline(always)]
            fn read(line: Line<'_>, isa: Isa) -> Result<Values<'_, Self>> {
                line.read(isa)
            }

            #[inline(always)]
            fn total(self) -> f64 {
                self.into()
            }
        }
    )*};
}
floats!(f32, f64);

impl Number for i64 {
    type Total = Self;

    fn read(line: Line<'_>, _: Isa) -> Result<Values<'_, Self>> {
        fn widen<T: Pod + Into<i64>>(line: Line<'_>) -> Result<Values<'_, i64>> {
            let mut wide = Scratch::new(line.len())?;
            map_scalars(&line.bits::<T>()?, &mut wide, T::into);
            Ok(Values::Copied(wide))
        }
        match line.dtype() {
            DType::U8 => widen::<u8>(line),
            DType::U32 => widen::<u32>(line),
            DType::I16 => widen::<i16>(line),
            DType::I32 => widen::<i32>(line),
            _ => line.bits(),
        }
    }

    #[inline(always)]
    fn total(self) -> Self {
        self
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

    fn store(values: &[Self], mut y: LineMut<'_>) -> Result<()> {
        match y.as_line().dtype() {
            DType::F32 => y.write_bits(|y| map_scalars(values, y, |value| value as f32)),
            DType::F64 => y.write_bits(|y| y.copy_from_slice(values)),
            _ => round_each(values, y),
        }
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

    fn store(values: &[Self], mut y: LineMut<'_>) -> Result<()> {
        with_bits!(y.as_line().dtype(), T => y.write_bits(|y| map_scalars(values, y, |value| value as T)))
    }
}

/// Evaluates `$body` with `$T` as the [`Number`] that `$dtype` computes in.
macro_rules! with_number {
    ($dtype:expr, $T:ident => $body:expr) => {
        if $crate::dtypes::is_integer($dtype) {
            type $T = i64;
            $body
        } else {
            $crate::line::with_float!($dtype, $T => $body)
        }
    };
}
pub(crate) use with_number;

/// Casts each of `x` to the dtype of `y`.
pub(crate) fn round_each<S: Copy + Into<Scalar>>(x: &[S], mut y: LineMut<'_>) -> Result<()> {
    let dtype = y.as_line().dtype();
    with_bits!(dtype, T => y.write_bits::<T>(|y| {
        map_scalars(x, y, |x| pod_read_unaligned(&x.into().to_bytes(dtype)[..size_of::<T>()]));
    }))
}

#[inline(always)]
pub(crate) fn map_scalars<S: Copy, T>(x: &[S], y: &mut [T], convert: impl Fn(S) -> T) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = convert(x);
    }
}
