//! Between the types that floats are stored in and those that they compute in.

use half::{bf16, f16};

use crate::float::Float;
use crate::simd::{Lanes, Register, each_vector};

/// A register of the type that `T` computes in.
pub(crate) type WideLanes<T, V> = <<T as Widen>::Wide as Float>::Lanes<V>;

/// A type that floats are stored in.
pub(crate) trait Widen: Copy {
    /// What it computes in, which holds it exactly.
    type Wide: Float;

    fn widened(self) -> Self::Wide;

    /// The slices have one length.
    #[inline(always)]
    fn widen<V: Register>(from: &[Self], to: &mut [Self::Wide]) {
        let to = &mut to[..from.len()];
        each_vector::<WideLanes<Self, V>>(
            from.len(),
            #[inline(always)]
            |range| {
                let (from, to) = (&from[range.clone()], &mut to[range]);
                if from.len() == WideLanes::<Self, V>::LANES {
                    Self::load::<V>(from).store(to);
                } else {
                    to.iter_mut()
                        .zip(from)
                        .for_each(|(to, from)| *to = from.widened());
                }
            },
        );
    }

    /// Converts one register of values. Only f32 and f64 may have fewer, which zeros then pad.
    fn load<V: Register>(values: &[Self]) -> WideLanes<Self, V>;
}

macro_rules! widen {
    ($($T:ty => $Wide:ty: $widened:expr, $load:expr;)*) => {$(
        impl Widen for $T {
            type Wide = $Wide;

            #[inline(always)]
            fn widened(self) -> $Wide {
                $widened(self)
            }

            #[inline(always)]
            fn load<V: Register>(values: &[Self]) -> WideLanes<Self, V> {
                $load(values)
            }
        }
    )*};
}

widen! {
    f64 => f64: f64::from, V::Double::load;
    f32 => f32: f32::from, V::load;
    f16 => f32: f16::to_f32, V::load_f16;
    bf16 => f32: |it: bf16| f32::from_bits(u32::from(it.to_bits()) << 16), V::load_bf16;
}

/// Evaluates `$body` with `$T` as the type of the float `$dtype`.
macro_rules! with_stored {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_stored!($dtype, $T => $body;
            compute_core::DType::F16 => half::f16,
            compute_core::DType::BF16 => half::bf16,
            compute_core::DType::F64 => f64,
            _ => f32)
    };
    ($dtype:expr, $T:ident => $body:expr; $($case:pat => $stored:ty),*) => {
        match $dtype {
            $($case => {
                type $T = $stored;
                $body
            })*
        }
    };
}
pub(crate) use with_stored;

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
