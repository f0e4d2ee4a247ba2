//! Between f32 and the half types.

use half::{bf16, f16};

use crate::simd::{Register, each_vector};

/// A type that f32 holds exactly.
pub(crate) trait Widen: Copy {
    fn to_f32(self) -> f32;

    /// The slices have one length.
    #[inline(always)]
    fn widen<V: Register>(from: &[Self], to: &mut [f32]) {
        let to = &mut to[..from.len()];
        each_vector::<V>(
            from.len(),
            #[inline(always)]
            |range| {
                let (from, to) = (&from[range.clone()], &mut to[range]);
                if from.len() == V::LANES {
                    Self::load::<V>(from).store(to);
                } else {
                    to.iter_mut()
                        .zip(from)
                        .for_each(|(to, from)| *to = from.to_f32());
                }
            },
        );
    }

    /// Converts exactly `V::LANES` values.
    fn load<V: Register>(values: &[Self]) -> V;
}

impl Widen for f32 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    fn load<V: Register>(values: &[Self]) -> V {
        V::load(values)
    }
}

impl Widen for f16 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        f16::to_f32(self)
    }

    #[inline(always)]
    fn load<V: Register>(values: &[Self]) -> V {
        V::load_f16(values)
    }
}

impl Widen for bf16 {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn load<V: Register>(values: &[Self]) -> V {
        V::load_bf16(values)
    }
}

#[inline(always)]
pub(crate) fn narrow_to_f16<V: Register>(from: &[f32], to: &mut [f16]) {
    let whole = from.len() - from.len() % V::LANES;
    for (from, to) in from
        .chunks_exact(V::LANES)
        .zip(to.chunks_exact_mut(V::LANES))
    {
        V::load(from).store_f16(to);
    }
    for (from, to) in from[whole..].iter().zip(&mut to[whole..]) {
        *to = f16::from_f32(*from);
    }
}

/// Rounds to nearest even, without the branches that keep `bf16::from_f32` from vectorising.
#[inline(always)]
pub(crate) fn narrow_to_bf16(from: &[f32], to: &mut [bf16]) {
    const QUIET: u32 = 1 << 22;
    for (from, to) in from.iter().zip(to) {
        let bits = from.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
        *to = bf16::from_bits((if from.is_nan() { bits | QUIET } else { rounded } >> 16) as u16);
    }
}
