use std::fmt;

/// An 8-bit float with 4 exponent and 3 mantissa bits: OCP's E4M3, PyTorch's `float8_e4m3fn`.
///
/// It has no infinities; the largest value is 448.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct F8E4M3(u8);

const NAN_BITS: u8 = 0x7f;
const LARGEST: f32 = 448.0;
const SMALLEST_NORMAL: f32 = 1.0 / 64.0;
const SUBNORMAL_STEP: f32 = 1.0 / 512.0;
/// f32's exponent bias less ours, in the position of our exponent.
const REBIAS: u32 = (127 - 7) << 3;

impl F8E4M3 {
    /// The value with these bits.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    /// This value's bits.
    pub const fn to_bits(self) -> u8 {
        self.0
    }

    /// Rounds to nearest, ties to even. Larger magnitudes than 448, infinity too, become 448.
    pub fn from_f32(value: f32) -> Self {
        let sign = (value.to_bits() >> 24) as u8 & 0x80;
        if value.is_nan() {
            return Self(sign | NAN_BITS);
        }
        let magnitude = value.abs().min(LARGEST);
        if magnitude < SMALLEST_NORMAL {
            return Self(sign | (magnitude / SUBNORMAL_STEP).round_ties_even() as u8);
        }
        let bits = magnitude.to_bits();
        let rounded = (bits + 0x7_ffff + ((bits >> 20) & 1)) >> 20;
        Self(sign | (rounded - REBIAS) as u8)
    }

    /// The same value as an f32, exactly.
    pub fn to_f32(self) -> f32 {
        let magnitude = match self.0 & 0x7f {
            NAN_BITS => f32::NAN,
            steps @ 0..8 => f32::from(steps) * SUBNORMAL_STEP,
            bits => f32::from_bits((u32::from(bits) + REBIAS) << 20),
        };
        if self.0 & 0x80 == 0 {
            magnitude
        } else {
            -magnitude
        }
    }
}

impl PartialEq for F8E4M3 {
    fn eq(&self, other: &Self) -> bool {
        self.to_f32() == other.to_f32()
    }
}

impl PartialOrd for F8E4M3 {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        self.to_f32().partial_cmp(&other.to_f32())
    }
}

impl From<F8E4M3> for f32 {
    fn from(value: F8E4M3) -> Self {
        value.to_f32()
    }
}

impl fmt::Display for F8E4M3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_f32(), f)
    }
}

impl fmt::Debug for F8E4M3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_f32(), f)
    }
}
