//! Eight lanes of AVX2, with FMA and F16C.

use std::arch::x86_64::*;

use half::{bf16, f16};

use super::intrinsic::{lanewise, operators};
use super::level::{Isa, SimdLevel};
use super::pair::Pair;
use super::vector::{Lanes, Register, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(__m256);

#[inline(always)]
pub(crate) fn enabled<R>(isa: Isa, body: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2,fma,f16c")]
    fn call<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    assert!(matches!(isa.level(), SimdLevel::Avx2 | SimdLevel::Avx512));
    // SAFETY: an `Isa` of these levels exists only where the CPU has these features.
    unsafe { call(body) }
}

operators!(Avx2: Add::add = _mm256_add_ps, Sub::sub = _mm256_sub_ps);
operators!(Avx2: Mul::mul = _mm256_mul_ps, Div::div = _mm256_div_ps);

#[inline]
#[target_feature(enable = "avx2")]
fn first_lanes(count: usize) -> __m256i {
    let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes)
}

impl Lanes for Avx2 {
    type Element = f32;
    const LANES: usize = 8;

    lanewise!(quick_mul_add(x, factor, addend) => _mm256_fmadd_ps(x, factor, addend););

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: the CPU has AVX2.
        Self(unsafe { _mm256_set1_ps(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        // SAFETY: the CPU has AVX2, and the mask keeps a short load inside the slice.
        Self(unsafe {
            if values.len() >= Self::LANES {
                _mm256_loadu_ps(values.as_ptr())
            } else {
                let mask = first_lanes(values.len());
                let loaded = _mm256_maskload_ps(values.as_ptr(), mask);
                _mm256_blendv_ps(_mm256_set1_ps(padding), loaded, _mm256_castsi256_ps(mask))
            }
        })
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        // SAFETY: the CPU has AVX2, and the mask keeps a short store inside the slice.
        unsafe {
            if values.len() >= Self::LANES {
                _mm256_storeu_ps(values.as_mut_ptr(), self.0);
            } else {
                _mm256_maskstore_ps(values.as_mut_ptr(), first_lanes(values.len()), self.0);
            }
        }
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        // SAFETY: the CPU has AVX2.
        unsafe {
            let high = _mm256_extractf128_ps::<1>(self.0);
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), high);
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
}

impl Vector for Avx2 {
    lanewise! {
        mul_add(x, factor, addend) => _mm256_fmadd_ps(x, factor, addend);
        at_least(x, bound) => _mm256_max_ps(bound, x);
        at_most(x, bound) => _mm256_min_ps(bound, x);
        abs(x) => _mm256_andnot_ps(_mm256_set1_ps(-0.0), x);
        select_by_sign(x, negative, positive) => _mm256_blendv_ps(positive, negative, x);
        low_bits_to_exponent(x) =>
            _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(x)));
    }

    #[inline(always)]
    unsafe fn store_uncached(self, values: &mut [f32]) {
        if values.len() < Self::LANES || !values.as_ptr().cast::<Self>().is_aligned() {
            return self.store(values);
        }
        // SAFETY: the CPU has AVX2, the slice holds an aligned vector, and the caller will fence.
        unsafe { _mm256_stream_ps(values.as_mut_ptr(), self.0) }
    }

    #[inline(always)]
    fn max(self) -> f32 {
        // SAFETY: the CPU has AVX2.
        unsafe {
            let high = _mm256_extractf128_ps::<1>(self.0);
            let four = _mm_max_ps(_mm256_castps256_ps128(self.0), high);
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
    }
}

impl Register for Avx2 {
    const COUNT: usize = 16;
    type Wide = Pair<Self>;
    type Double = Double;

    #[inline(always)]
    fn load_f16(values: &[f16]) -> Self {
        let values = values[..Self::LANES].as_ptr();
        // SAFETY: the CPU has F16C, and the slice holds a whole vector.
        Self(unsafe { _mm256_cvtph_ps(_mm_loadu_si128(values.cast())) })
    }

    #[inline(always)]
    fn load_bf16(values: &[bf16]) -> Self {
        let values = values[..Self::LANES].as_ptr();
        // SAFETY: the CPU has AVX2, and the slice holds a whole vector.
        Self(unsafe {
            let words = _mm256_cvtepu16_epi32(_mm_loadu_si128(values.cast()));
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(words))
        })
    }

    #[inline(always)]
    fn store_f16(self, values: &mut [f16]) {
        let values = values[..Self::LANES].as_mut_ptr();
        // SAFETY: the CPU has F16C, and the slice holds a whole vector.
        unsafe {
            let rounded = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0);
            _mm_storeu_si128(values.cast(), rounded);
        }
    }

    #[inline(always)]
    unsafe fn transpose_8x8(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        for half in [0, 4] {
            // SAFETY: the CPU has AVX2, and every access is inside the caller's blocks.
            unsafe {
                // Loading rows r and r + 4 side by side leaves only shuffles within 128 bits.
                let mut rows = [_mm256_setzero_ps(); 4];
                for (row, both) in (0..).zip(&mut rows) {
                    let upper = from.offset(row * from_stride + half);
                    *both = _mm256_loadu2_m128(upper.offset(4 * from_stride), upper);
                }
                let low01 = _mm256_unpacklo_ps(rows[0], rows[1]);
                let high01 = _mm256_unpackhi_ps(rows[0], rows[1]);
                let low23 = _mm256_unpacklo_ps(rows[2], rows[3]);
                let high23 = _mm256_unpackhi_ps(rows[2], rows[3]);
                let columns = [
                    _mm256_shuffle_ps::<0x44>(low01, low23),
                    _mm256_shuffle_ps::<0xee>(low01, low23),
                    _mm256_shuffle_ps::<0x44>(high01, high23),
                    _mm256_shuffle_ps::<0xee>(high01, high23),
                ];
                for (column, values) in (half..).zip(columns) {
                    _mm256_storeu_ps(to.offset(column * to_stride), values);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Double(__m256d);

operators!(Double: Add::add = _mm256_add_pd, Mul::mul = _mm256_mul_pd);

impl Lanes for Double {
    type Element = f64;
    const LANES: usize = 4;

    lanewise!(quick_mul_add(x, factor, addend) => _mm256_fmadd_pd(x, factor, addend););

    #[inline(always)]
    fn splat(value: f64) -> Self {
        // SAFETY: the CPU has AVX2.
        Self(unsafe { _mm256_set1_pd(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f64], padding: f64) -> Self {
        // SAFETY: the CPU has AVX2, and the mask keeps a short load inside the slice.
        Self(unsafe {
            if values.len() >= Self::LANES {
                _mm256_loadu_pd(values.as_ptr())
            } else {
                let mask = first_lanes(2 * values.len());
                let loaded = _mm256_maskload_pd(values.as_ptr(), mask);
                _mm256_blendv_pd(_mm256_set1_pd(padding), loaded, _mm256_castsi256_pd(mask))
            }
        })
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        // SAFETY: the CPU has AVX2, and the mask keeps a short store inside the slice.
        unsafe {
            if values.len() >= Self::LANES {
                _mm256_storeu_pd(values.as_mut_ptr(), self.0);
            } else {
                _mm256_maskstore_pd(values.as_mut_ptr(), first_lanes(2 * values.len()), self.0);
            }
        }
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        // SAFETY: the CPU has AVX2.
        unsafe {
            let high = _mm256_extractf128_pd::<1>(self.0);
            let two = _mm_add_pd(_mm256_castpd256_pd128(self.0), high);
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
    }
}
