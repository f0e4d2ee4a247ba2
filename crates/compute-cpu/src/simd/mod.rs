//! The few vector operations that the kernels are written in, once per instruction set.
//!
//! The portable SIMD crates lack what these kernels lean on: f16 conversion, masked loads and
//! stores, and AVX-512 on CPUs older than Ice Lake.
//!
//! A register type is named only by [`vectorize!`], behind an [`Isa`], which proves that the CPU
//! has its instructions. That is what makes the arithmetic on it safe.

#[cfg(target_arch = "x86_64")]
pub(crate) mod avx2;
#[cfg(target_arch = "x86_64")]
pub(crate) mod avx512;
mod level;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
mod pair;
pub(crate) mod portable;

use std::ops::{Add, Div, Mul, Range, Sub};

use half::{bf16, f16};

pub(crate) use level::Isa;
pub use level::SimdLevel;
pub(crate) use pair::Pair;

/// Some f32 lanes, operated on together.
pub(crate) trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LANES: usize;

    fn splat(value: f32) -> Self;
    /// The first `LANES` values; lanes past the end of a shorter slice hold `padding`.
    fn load_or(values: &[f32], padding: f32) -> Self;
    /// Writes as many lanes as fit.
    fn store(self, values: &mut [f32]);

    /// `self * factor + addend`, with the product exact.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The larger value. A NaN in `self` is kept.
    fn at_least(self, bound: Self) -> Self;
    /// The smaller value. A NaN in `self` is kept.
    fn at_most(self, bound: Self) -> Self;
    fn abs(self) -> Self;
    /// Each lane of `negative` where `self` has its sign bit set, else of `positive`.
    fn select_by_sign(self, negative: Self, positive: Self) -> Self;
    /// Moves the lowest bits of each lane into its exponent field.
    fn low_bits_to_exponent(self) -> Self;
    fn sum(self) -> f32;
    /// The largest lane, or any value if a lane is NaN.
    fn max(self) -> f32;

    #[inline(always)]
    fn load(values: &[f32]) -> Self {
        Self::load_or(values, 0.0)
    }

    /// Like [`Vector::store`], but goes past the caches if it can, and so does not read the line.
    ///
    /// # Safety
    /// This thread calls [`finish_uncached_stores`] before anything else uses `values`.
    #[inline(always)]
    unsafe fn store_uncached(self, values: &mut [f32]) {
        self.store(values);
    }

    /// `self * factor + addend`, with the product rounded where that is faster.
    #[inline(always)]
    fn quick_mul_add(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

/// A vector that is one machine register.
pub(crate) trait Register: Vector {
    /// How many of them the CPU has.
    const COUNT: usize;
    /// As many of them as a long calculation has room to interleave: an eighth of `COUNT`.
    type Wide: Vector;

    /// Converts exactly `LANES` values.
    fn load_f16(values: &[f16]) -> Self;
    /// Converts exactly `LANES` values.
    fn load_bf16(values: &[bf16]) -> Self;
    /// Rounds to nearest into exactly `LANES` values.
    fn store_f16(self, values: &mut [f16]);

    /// Writes the transpose of an 8 x 8 block. Strides are between rows, in elements.
    ///
    /// # Safety
    /// Both blocks are valid, and they do not overlap.
    #[inline(always)]
    unsafe fn transpose_8x8(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        for row in 0..8 {
            for column in 0..8 {
                // SAFETY: both elements are inside the caller's blocks.
                unsafe {
                    *to.offset(column * to_stride + row) = *from.offset(row * from_stride + column);
                }
            }
        }
    }
}

/// Evaluates `$body` with `$V` as the register type of `$isa`, and its instructions enabled.
///
/// Whatever `$body` calls with `$V` must be `#[inline(always)]`, closures too, or it is compiled
/// without those instructions and calls each one as a function.
macro_rules! vectorize {
    ($isa:expr, $V:ident => $body:expr) => {{
        let isa: $crate::simd::Isa = $isa;
        match isa.level() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::SimdLevel::Avx512 => {
                $crate::simd::vectorize!(@enabled isa, avx512::Avx512, $V => $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::simd::SimdLevel::Avx2 => {
                $crate::simd::vectorize!(@enabled isa, avx2::Avx2, $V => $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::simd::SimdLevel::Neon => {
                $crate::simd::vectorize!(@enabled isa, neon::Neon, $V => $body)
            }
            _ => $crate::simd::vectorize!(@enabled isa, portable::Portable, $V => $body),
        }
    }};
    (@enabled $isa:ident, $module:ident::$register:ident, $V:ident => $body:expr) => {
        $crate::simd::$module::enabled(
            $isa,
            #[inline(always)]
            || {
                #[allow(dead_code)]
                type $V = $crate::simd::$module::$register;
                $body
            },
        )
    };
}
pub(crate) use vectorize;

/// Implements methods of a register type, each by intrinsics on the registers inside.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! lanewise {
    ($($method:ident($this:ident $(, $argument:ident)*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $method(self $(, $argument: Self)*) -> Self {
            let ($this, $($argument,)*) = (self.0, $($argument.0,)*);
            // SAFETY: the register type is used only where the CPU has its instructions.
            Self(unsafe { $body })
        }
    )*};
}

/// Implements the arithmetic operators of a register type, each by one intrinsic.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($register:ident: $($operator:ident::$method:ident = $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $register {
            type Output = Self;
            lanewise!($method(x, y) => $intrinsic(x, y););
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use {lanewise, operators};

/// Calls `step` on each whole vector of `0..len`, then on what is left over.
#[inline(always)]
pub(crate) fn each_vector<V: Vector>(len: usize, mut step: impl FnMut(Range<usize>)) {
    let mut start = 0;
    if let Some(last) = len.checked_sub(V::LANES) {
        while start <= last {
            step(start..start + V::LANES);
            start += V::LANES;
        }
    }
    if start < len {
        step(start..len);
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for the vector at `address`, and moves on to the next.
#[inline(always)]
pub(crate) fn prefetch_vector<V: Vector>(address: &mut *const f32) {
    for line in 0..V::LANES.div_ceil(16) {
        prefetch(address.wrapping_add(16 * line));
    }
    *address = address.wrapping_add(V::LANES);
}

#[inline(always)]
pub(crate) fn finish_uncached_stores() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
