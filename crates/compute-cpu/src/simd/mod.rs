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
mod cache;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod intrinsic;
mod level;
#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
mod pair;
pub(crate) mod portable;
mod single;
mod square;
mod vector;

pub(crate) use cache::{CACHE_LINE, finish_uncached_stores, prefetch, prefetch_vector};
pub(crate) use level::Isa;
pub use level::SimdLevel;
pub(crate) use pair::Pair;
pub(crate) use single::Single;
pub(crate) use square::{SQUARE_BYTES, transpose_square};
pub(crate) use vector::{Lanes, Register, Vector, each_vector};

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

/// Like [`vectorize!`], for a plain loop that waits for memory. AVX-512 would not speed that up, so it
/// takes the code of AVX2, which shortens the build.
macro_rules! vectorize_loop {
    ($isa:expr, $body:expr) => {{
        let isa: $crate::simd::Isa = $isa;
        match isa.level() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::SimdLevel::Avx2 | $crate::simd::SimdLevel::Avx512 => {
                $crate::simd::avx2::enabled(
                    isa,
                    #[inline(always)]
                    || $body,
                )
            }
            // NEON is always enabled on 64-bit Arm.
            _ => $crate::simd::portable::enabled(
                isa,
                #[inline(always)]
                || $body,
            ),
        }
    }};
}
pub(crate) use vectorize_loop;
