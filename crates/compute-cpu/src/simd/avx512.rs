//! Sixteen lanes of AVX-512, as every CPU since Skylake-SP has it.

use std::arch::x86_64::*;

use half::{bf16, f16};

use super::avx2::Avx2;
use super::intrinsic::{lanewise, operators};
use super::level::{Isa, SimdLevel};
use super::pair::Pair;
use super::vector::{Lanes, Register, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512);

#[inline(always)]
pub(crate) fn enabled<R>(isa: Isa, body: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    fn call<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    assert!(isa.level() == SimdLevel::Avx512);
    // SAFETY: an `Isa` of this level exists only where the CPU has these features.
    unsafe { call(body) }
}

operators!(Avx512: Add::add = _mm512_add_ps, Sub::sub = _mm512_sub_ps);
operators!(Avx512: Mul::mul = _mm512_mul_ps, Div::div = _mm512_div_ps);

#[inline(always)]
fn first_lanes(count: usize) -> __mmask16 {
    (1 << count) - 1
}

impl Lanes for Avx512 {
    type Element = f32;
    const LANES: usize = 16;

    lanewise!(quick_mul_add(x, factor, addend) => _mm512_fmadd_ps(x, factor, addend););

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: the CPU has AVX-512.
        Self(unsafe { _mm512_set1_ps(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        // SAFETY: the CPU has AVX-512, and the mask keeps a short load inside the slice.
        Self(unsafe {
            if values.len() >= Self::LANES {
                _mm512_loadu_ps(values.as_ptr())
            } else {
                let mask = first_lanes(values.len());
                _mm512_mask_loadu_ps(_mm512_set1_ps(padding), mask, values.as_ptr())
            }
        })
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        // SAFETY: the CPU has AVX-512, and the mask keeps a short store inside the slice.
        unsafe {
            if values.len() >= Self::LANES {
                _mm512_storeu_ps(values.as_mut_ptr(), self.0);
            } else {
                _mm512_mask_storeu_ps(values.as_mut_ptr(), first_lanes(values.len()), self.0);
            }
        }
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        // SAFETY: the CPU has AVX-512.
        unsafe { _mm512_reduce_add_ps(self.0) }
    }
}

impl Vector for Avx512 {
    lanewise! {
        mul_add(x, factor, addend) => _mm512_fmadd_ps(x, factor, addend);
        at_least(x, bound) => _mm512_max_ps(bound, x);
        at_most(x, bound) => _mm512_min_ps(bound, x);
        abs(x) => _mm512_abs_ps(x);
        select_by_sign(x, negative, positive) => {
            let signs = _mm512_movepi32_mask(_mm512_castps_si512(x));
            _mm512_mask_blend_ps(signs, positive, negative)
        };
        low_bits_to_exponent(x) =>
            _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(x)));
    }

    #[inline(always)]
    unsafe fn store_uncached(self, values: &mut [f32]) {
        if values.len() < Self::LANES || !values.as_ptr().cast::<Self>().is_aligned() {
            return self.store(values);
        }
        // SAFETY: the CPU has AVX-512, the slice holds an aligned vector, and the caller will fence.
        unsafe { _mm512_stream_ps(values.as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn max(self) -> f32 {
        // SAFETY: the CPU has AVX-512.
        unsafe { _mm512_reduce_max_ps(self.0) }
    }
}

impl Register for Avx512 {
    const COUNT: usize = 32;
    type Wide = Pair<Pair<Self>>;
    type Double = Double;

    #[inline(always)]
    fn load_f16(values: &[f16]) -> Self {
        let values = values[..Self::LANES].as_ptr();
        // SAFETY: the CPU has AVX-512, and the slice holds a whole vector.
        Self(unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(values.cast())) })
    }

    #[inline(always)]
    fn load_bf16(values: &[bf16]) -> Self {
        let values = values[..Self::LANES].as_ptr();
        // SAFETY: the CPU has AVX-512, and the slice holds a whole vector.
        Self(unsafe {
            let words = _mm512_cvtepu16_epi32(_mm256_loadu_si256(values.cast()));
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(words))
        })
    }

    #[inline(always)]
    fn store_f16(self, values: &mut [f16]) {
        let values = values[..Self::LANES].as_mut_ptr();
        // SAFETY: the CPU has AVX-512, and the slice holds a whole vector.
        unsafe {
            let rounded = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0);
            _mm256_storeu_si256(values.cast(), rounded);
        }
    }

    #[inline(always)]
    unsafe fn transpose_8x8(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        // SAFETY: the caller's promise is passed on, and this level includes AVX2.
        unsafe { Avx2::transpose_8x8(from, from_stride, to, to_stride) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Double(__m512d);

operators!(Double: Add::add = _mm512_add_pd, Mul::mul = _mm512_mul_pd);

impl Lanes for Double {
    type Element = f64;
    const LANES: usize = 8;

    lanewise!(quick_mul_add(x, factor, addend) => _mm512_fmadd_pd(x, factor, addend););

    #[inline(always)]
    fn splat(value: f64) -> Self {
        // SAFETY: the CPU has AVX-512.
        Self(unsafe { _mm512_set1_pd(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f64], padding: f64) -> Self {
        // SAFETY: the CPU has AVX-512, and the mask keeps a short load inside the slice.
        Self(unsafe {
            if values.len() >= Self::LANES {
                _mm512_loadu_pd(values.as_ptr())
            } else {
                let mask = first_lanes(values.len()) as __mmask8;
                _mm512_mask_loadu_pd(_mm512_set1_pd(padding), mask, values.as_ptr())
            }
        })
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        // SAFETY: the CPU has AVX-512, and the mask keeps a short store inside the slice.
        unsafe {
            if values.len() >= Self::LANES {
                _mm512_storeu_pd(values.as_mut_ptr(), self.0);
            } else {
                _mm512_mask_storeu_pd(
                    values.as_mut_ptr(),
                    first_lanes(values.len()) as __mmask8,
                    self.0,
                );
            }
        }
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        // SAFETY: the CPU has AVX-512.
        unsafe { _mm512_reduce_add_pd(self.0) }
    }
}
