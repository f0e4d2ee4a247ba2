//! AVX2, which CPUs with AVX-512 use too.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};

use super::lanes::Lanes;
use crate::simd::{Isa, SimdLevel};

pub(super) struct Avx2;

#[inline(always)]
pub(super) fn enabled(isa: Isa, body: impl FnOnce()) {
    #[target_feature(enable = "avx2,fma,f16c")]
    fn call(body: impl FnOnce()) {
        body();
    }
    assert!(matches!(isa.level(), SimdLevel::Avx2 | SimdLevel::Avx512));
    // SAFETY: an `Isa` of either level exists only where the CPU has these features.
    unsafe { call(body) }
}

/// Defines functions whose intrinsics touch no memory.
macro_rules! intrinsics {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($($argument: $type),*) -> $result {
            // SAFETY: `Avx2` is used only inside `enabled`.
            unsafe { $body }
        }
    )*};
}

impl Lanes for Avx2 {
    type Bytes = __m256i;
    type Shorts = __m256i;
    type Ints = __m256i;
    type Floats = __m256;

    #[inline(always)]
    fn bytes(bytes: &[u8]) -> __m256i {
        pod_read_unaligned(&bytes[..32])
    }

    #[inline(always)]
    fn shorts(values: [i16; 16]) -> __m256i {
        cast(values)
    }

    #[inline(always)]
    fn floats(values: [f32; 8]) -> __m256 {
        cast(values)
    }

    #[inline(always)]
    fn to_array(values: __m256) -> [f32; 8] {
        cast(values)
    }

    intrinsics! {
        fn nibbles(bytes: &[u8]) -> __m256i {
            let twice = _mm256_broadcastsi128_si256(pod_read_unaligned(&bytes[..16]));
            let shifted = _mm256_srlv_epi64(twice, _mm256_setr_epi64x(0, 0, 4, 4));
            _mm256_and_si256(shifted, _mm256_set1_epi8(15))
        }

        fn fifth_bits(bits: u32) -> __m256i {
            let owners = cast([[0u8; 8], [1; 8], [2; 8], [3; 8]]);
            let spread = _mm256_shuffle_epi8(_mm256_set1_epi32(bits.cast_signed()), owners);
            let own_bit = cast([[1u8, 2, 4, 8, 16, 32, 64, 128]; 4]);
            let is_set = _mm256_cmpeq_epi8(_mm256_and_si256(spread, own_bit), own_bit);
            _mm256_and_si256(is_set, _mm256_set1_epi8(16))
        }

        fn field(bytes: __m256i, from: usize, width: usize, to: usize) -> __m256i {
            let distance = _mm_cvtsi32_si128(from.abs_diff(to) as i32);
            let moved = match from < to {
                true => _mm256_sll_epi16(bytes, distance),
                false => _mm256_srl_epi16(bytes, distance),
            };
            _mm256_and_si256(moved, _mm256_set1_epi8(((1 << width) - 1) << to))
        }

        fn or(a: __m256i, b: __m256i) -> __m256i {
            _mm256_or_si256(a, b)
        }

        fn widen(bytes: __m256i) -> [__m256; 4] {
            let (low, high) = (_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes));
            [
                _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(low)),
                _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_unpackhi_epi64(low, low))),
                _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(high)),
                _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_unpackhi_epi64(high, high))),
            ]
        }

        fn products(codes: __m256i, a: __m256i) -> __m256i {
            _mm256_maddubs_epi16(codes, a)
        }

        fn signed_products(codes: __m256i, a: __m256i) -> __m256i {
            _mm256_maddubs_epi16(_mm256_abs_epi8(codes), _mm256_sign_epi8(a, codes))
        }

        fn reordered(bytes: [u8; 16], order: [u8; 16]) -> __m256i {
            _mm256_cvtepi8_epi16(_mm_shuffle_epi8(cast(bytes), cast(order)))
        }

        fn repeat_in_halves(values: __m256i, index: usize) -> __m256i {
            _mm256_shuffle_epi8(values, _mm256_set1_epi16(0x0100 + 0x0202 * index as i16))
        }

        fn pair_sums(a: __m256i, b: __m256i) -> __m256i {
            _mm256_madd_epi16(a, b)
        }

        fn add(a: __m256i, b: __m256i) -> __m256i {
            _mm256_add_epi32(a, b)
        }

        fn to_floats(values: __m256i) -> __m256 {
            _mm256_cvtepi32_ps(values)
        }

        fn half(bytes: &[u8]) -> __m256 {
            _mm256_cvtph_ps(_mm_set1_epi16(pod_read_unaligned(&bytes[..2])))
        }

        fn mul(a: __m256, b: __m256) -> __m256 {
            _mm256_mul_ps(a, b)
        }

        fn mul_add(a: __m256, b: __m256, c: __m256) -> __m256 {
            _mm256_fmadd_ps(a, b, c)
        }

        fn sum(values: __m256) -> f32 {
            let high = _mm256_extractf128_ps::<1>(values);
            let four = _mm_add_ps(_mm256_castps256_ps128(values), high);
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
}
