//! The parts of the accuracy contract that all ops share. Each op's own bound is in `op/`.

use compute_core::{DType, Scalar};

use crate::tensor::{padded, widen};

/// Results below this may flush to zero.
pub(crate) const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
const F32_ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;
const F64_ROUNDOFF: f64 = 1e-13;

/// What one element of a result may be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Allowed {
    Bits([u8; 8]),
    /// Within `bound` of `value`. NaN admits any NaN, and zero both zeros.
    Near {
        value: f64,
        bound: f64,
    },
    /// An index from the first of these to the second.
    Between(f64, f64),
    /// NaN, or either infinity.
    NotFinite,
    /// The contract makes no promise.
    Anything,
}

impl Allowed {
    /// Whether a result could be a tenth off, and pass.
    pub(crate) fn is_too_wide(self) -> bool {
        matches!(self, Self::Near { value, bound } if value.abs() >= SMALLEST_NORMAL && bound > value.abs() / 10.0)
    }

    /// The error of `element` as a share of the bound, so that more than 1 is wrong.
    pub(crate) fn share_used(self, dtype: DType, element: &[u8]) -> f64 {
        let verdict = |right| if right { 0.0 } else { f64::INFINITY };
        let (value, bound) = match self {
            Self::Bits(bits) => return verdict(padded(element) == bits),
            Self::Between(low, high) => {
                return verdict((low..=high).contains(&widen(dtype, element)));
            }
            Self::NotFinite => return verdict(!widen(dtype, element).is_finite()),
            Self::Anything => return 0.0,
            Self::Near { value, bound } => (value, bound),
        };
        let got = widen(dtype, element);
        if got == value {
            return 0.0;
        }
        if !value.is_finite() || got.is_nan() {
            return verdict(value.is_nan() && got.is_nan());
        }
        if got.is_infinite() {
            return verdict(round(value + bound.copysign(got), dtype) == got);
        }
        let error = (got - value).abs();
        let flushed = got == 0.0 && value.abs() - bound < SMALLEST_NORMAL;
        // Where zero would do, so does anything that is as close.
        let subnormal = value != 0.0
            && value.abs() < SMALLEST_NORMAL
            && error <= value.abs().max(spacing(0.0, DType::F32));
        if subnormal || (flushed && error > bound) {
            return 0.0;
        }
        error / bound
    }
}

/// The arithmetic of a float dtype.
#[derive(Clone, Copy)]
pub(crate) struct Arithmetic(pub(crate) DType);

impl Arithmetic {
    /// The contract's `u`.
    pub(crate) fn roundoff(self) -> f64 {
        if self.0 == DType::F64 {
            F64_ROUNDOFF
        } else {
            F32_ROUNDOFF
        }
    }

    /// A figure that the contract gives for f32, in proportion to this dtype's `u`.
    pub(crate) fn scaled(self, figure: f64) -> f64 {
        figure * (self.roundoff() / F32_ROUNDOFF)
    }

    /// The contract's ULP at `value`: that of f32, or `2u` of its binade for f64.
    pub(crate) fn ulp(self, value: f64) -> f64 {
        self.scaled(spacing(value, DType::F32))
    }

    /// Whether an intermediate of this size may overflow the precision that ops compute in.
    pub(crate) fn overflows(self, magnitude: f64) -> bool {
        let computed = if self.0.is_half() { DType::F32 } else { self.0 };
        magnitude > largest(computed)
    }

    /// `value` within `bound`, and for f16 and bf16 one ULP of their own more.
    pub(crate) fn within(self, value: f64, bound: f64) -> Allowed {
        let bound = match self.0 {
            _ if !value.is_finite() => 0.0,
            half if half.is_half() => bound + spacing(value, half).max(spacing(bound, half)),
            _ => bound,
        };
        Allowed::Near { value, bound }
    }

    /// `value`, correctly rounded.
    pub(crate) fn rounded(self, value: f64) -> Allowed {
        let value = round(value, self.0);
        Allowed::Near { value, bound: 0.0 }
    }

    /// As [`Arithmetic::rounded`], but a zero must have its sign.
    pub(crate) fn signed(self, value: f64) -> Allowed {
        match value == 0.0 {
            true => Allowed::Bits(Scalar::Float(value).to_bytes(self.0)),
            false => self.rounded(value),
        }
    }

    /// A sum of these terms, in any order.
    pub(crate) fn sum(self, value: f64, terms: Terms) -> Allowed {
        match terms.is_exact() {
            _ if self.overflows(terms.magnitude) => Allowed::Anything,
            true => self.exact_sum(value),
            false => self.within(
                value,
                terms.count as f64 * self.roundoff() * terms.magnitude,
            ),
        }
    }

    /// A sum of small integers, which has no error before it is stored.
    pub(crate) fn exact_sum(self, value: f64) -> Allowed {
        if round(value, self.0) == value {
            self.rounded(value)
        } else {
            self.within(value, 0.0)
        }
    }
}

pub(crate) fn round(value: f64, dtype: DType) -> f64 {
    Scalar::Float(value).cast(dtype).to_f64()
}

/// The largest finite value of a float dtype.
pub(crate) fn largest(dtype: DType) -> f64 {
    match dtype {
        DType::F8E4M3 => 448.0,
        DType::F16 => compute_core::f16::MAX.to_f64(),
        DType::BF16 => compute_core::bf16::MAX.to_f64(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// The distance between neighbours of `dtype`, f32 or narrower, at `value`.
pub(crate) fn spacing(value: f64, dtype: DType) -> f64 {
    let (epsilon, smallest_normal) = match dtype {
        DType::F16 => (1.0 / 1024.0, 1.0 / 16384.0),
        DType::BF16 => (1.0 / 128.0, SMALLEST_NORMAL),
        _ => (f32::EPSILON.into(), SMALLEST_NORMAL),
    };
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    binade.max(smallest_normal) * epsilon
}

/// Integers that bf16, and so every float dtype and TF32, holds exactly.
pub(crate) fn is_small_integer(value: f64) -> bool {
    value.abs() <= 256.0 && f64::from(value as i32) == value
}

/// Whether integers whose sizes add up to `magnitude` can be summed in f32 with no rounding.
pub(crate) fn sums_exactly(magnitude: f64) -> bool {
    magnitude <= f64::from(1 << f32::MANTISSA_DIGITS)
}

/// The size of a term of a sum. One that is not finite decides the result, and has no error.
pub(crate) fn magnitude(term: f64) -> f64 {
    if term.is_finite() { term.abs() } else { 0.0 }
}

/// What the bound of a sum needs to know of its terms.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    pub(crate) count: usize,
    pub(crate) magnitude: f64,
    has_other_than_small_integers: bool,
}

impl Terms {
    pub(crate) fn and(self, term: f64) -> Self {
        Self {
            count: self.count + 1,
            magnitude: self.magnitude + magnitude(term),
            has_other_than_small_integers: self.has_other_than_small_integers
                || !is_small_integer(term),
        }
    }

    pub(crate) fn is_exact(self) -> bool {
        sums_exactly(self.magnitude) && !self.has_other_than_small_integers
    }
}
