//! What a kernel may do with a vector.

use std::ops::{Add, Div, Mul, Range, Sub};

use half::{bf16, f16};

/// Some floats, with what a sum of products needs.
pub(crate) trait Lanes: Copy + Add<Output = Self> + Mul<Output = Self> {
    type Element: Copy + Default;
    const LANES: usize;

    fn splat(value: Self::Element) -> Self;
    /// The first `LANES` values; lanes past the end of a shorter slice hold `padding`.
    fn load_or(values: &[Self::Element], padding: Self::Element) -> Self;
    /// Writes as many lanes as fit.
    fn store(self, values: &mut [Self::Element]);
    /// `self * factor + addend`, with the product rounded where that is faster.
    fn quick_mul_add(self, factor: Self, addend: Self) -> Self;
    fn sum(self) -> Self::Element;

    #[inline(always)]
    fn load(values: &[Self::Element]) -> Self {
        Self::load_or(values, Self::Element::default())
    }
}

/// Some f32 lanes, with what the elementary functions need too.
pub(crate) trait Vector:
    Lanes<Element = f32> + Sub<Output = Self> + Div<Output = Self>
{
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
    /// The largest lane, or any value if a lane is NaN.
    fn max(self) -> f32;

    /// Like [`Lanes::store`], but goes past the caches if it can, and so does not read the line.
    ///
    /// # Safety
    /// This thread calls `finish_uncached_stores` before anything else uses `values`.
    #[inline(always)]
    unsafe fn store_uncached(self, values: &mut [f32]) {
        self.store(values);
    }
}

/// A vector that is one machine register.
pub(crate) trait Register: Vector {
    /// How many of them the CPU has.
    const COUNT: usize;
    /// As many of them as a long calculation has room to interleave: an eighth of `COUNT`.
    type Wide: Vector;
    /// The same register, holding f64.
    type Double: Lanes<Element = f64>;
    /// Whether the CPU has a fused multiply-add.
    const FUSES: bool = true;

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

/// Calls `step` on each whole vector of `0..len`, then on what is left over.
#[inline(always)]
pub(crate) fn each_vector<V: Lanes>(len: usize, mut step: impl FnMut(Range<usize>)) {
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
