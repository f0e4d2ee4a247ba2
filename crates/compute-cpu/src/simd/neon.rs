//! Four lanes of NEON.

use std::arch::aarch64::*;

use half::{bf16, f16};

use super::intrinsic::{lanewise, operators};
use super::level::{Isa, SimdLevel};
use super::pair::Pair;
use super::vector::{Lanes, Register, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Neon(float32x4_t);

#[inline(always)]
pub(crate) fn enabled<R>(isa: Isa, body: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "neon")]
    fn call<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    assert!(isa.level() == SimdLevel::Neon);
    // SAFETY: an `Isa` of this level exists only where the CPU has these features.
    unsafe { call(body) }
}

operators!(Neon: Add::add = vaddq_f32, Sub::sub = vsubq_f32);
operators!(Neon: Mul::mul = vmulq_f32, Div::div = vdivq_f32);

impl Lanes for Neon {
    type Element = f32;
    const LANES: usize = 4;

    lanewise!(quick_mul_add(x, factor, addend) => vfmaq_f32(addend, x, factor););

    #[inline(always)]
    fn splat(value: f32) -> Self {
        // SAFETY: the CPU has NEON.
        Self(unsafe { vdupq_n_f32(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f32], padding: f32) -> Self {
        let lanes: [_; Self::LANES] = super::portable::padded(values, padding);
        // SAFETY: the CPU has NEON, and the array holds a whole vector.
        Self(unsafe { vld1q_f32(lanes.as_ptr()) })
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        let mut lanes = [0.0; Self::LANES];
        // SAFETY: the CPU has NEON, and the array holds a whole vector.
        unsafe { vst1q_f32(lanes.as_mut_ptr(), self.0) };
        super::portable::store_first(lanes, values);
    }

    #[inline(always)]
    fn sum(self) -> f32 {
        // SAFETY: the CPU has NEON.
        unsafe { vaddvq_f32(self.0) }
    }
}

impl Vector for Neon {
    lanewise! {
        mul_add(x, factor, addend) => vfmaq_f32(addend, x, factor);
        at_least(x, bound) => vmaxq_f32(x, bound);
        at_most(x, bound) => vminq_f32(x, bound);
        abs(x) => vabsq_f32(x);
        select_by_sign(x, negative, positive) => {
            let signs = vcltzq_s32(vreinterpretq_s32_f32(x));
            vbslq_f32(signs, negative, positive)
        };
        low_bits_to_exponent(x) =>
            vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(x)));
    }

    #[inline(always)]
    fn max(self) -> f32 {
        // SAFETY: the CPU has NEON.
        unsafe { vmaxvq_f32(self.0) }
    }
}

impl Register for Neon {
    const COUNT: usize = 32;
    type Wide = Pair<Pair<Self>>;
    type Double = Double;

    #[inline(always)]
    fn load_f16(values: &[f16]) -> Self {
        let values = values[..Self::LANES].as_ptr();
        // SAFETY: the CPU has NEON, and the slice holds a whole vector.
        Self(unsafe { vcvt_f32_f16(values.cast::<float16x4_t>().read_unaligned()) })
    }

    #[inline(always)]
    fn load_bf16(values: &[bf16]) -> Self {
        let values = values[..Self::LANES].as_ptr();
        // SAFETY: the CPU has NEON, and the slice holds a whole vector.
        Self(unsafe { vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(values.cast()))) })
    }

    #[inline(always)]
    fn store_f16(self, values: &mut [f16]) {
        let values = values[..Self::LANES].as_mut_ptr().cast::<float16x4_t>();
        // SAFETY: the CPU has NEON, and the slice holds a whole vector.
        unsafe { values.write_unaligned(vcvt_f16_f32(self.0)) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Double(float64x2_t);

operators!(Double: Add::add = vaddq_f64, Mul::mul = vmulq_f64);

impl Lanes for Double {
    type Element = f64;
    const LANES: usize = 2;

    lanewise!(quick_mul_add(x, factor, addend) => vfmaq_f64(addend, x, factor););

    #[inline(always)]
    fn splat(value: f64) -> Self {
        // SAFETY: the CPU has NEON.
        Self(unsafe { vdupq_n_f64(value) })
    }

    #[inline(always)]
    fn load_or(values: &[f64], padding: f64) -> Self {
        let lanes: [_; Self::LANES] = super::portable::padded(values, padding);
        // SAFETY: the CPU has NEON, and the array holds a whole vector.
        Self(unsafe { vld1q_f64(lanes.as_ptr()) })
    }

    #[inline(always)]
    fn store(self, values: &mut [f64]) {
        let mut lanes = [0.0; Self::LANES];
        // SAFETY: the CPU has NEON, and the array holds a whole vector.
        unsafe { vst1q_f64(lanes.as_mut_ptr(), self.0) };
        super::portable::store_first(lanes, values);
    }

    #[inline(always)]
    fn sum(self) -> f64 {
        // SAFETY: the CPU has NEON.
        unsafe { vaddvq_f64(self.0) }
    }
}
