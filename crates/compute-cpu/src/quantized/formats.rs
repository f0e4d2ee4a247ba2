//! How each format's block is unpacked.

use bytemuck::{cast, pod_read_unaligned};
use compute_core::op::BlockFormat;

use super::lanes::{GROUP, Lanes};

/// The integers of a K format that multiply its two f16s, for each span of weights.
#[derive(Clone, Copy)]
pub(super) struct Factors {
    pub scales: [u8; 16],
    pub offsets: [u8; 16],
}

/// A weight is `scale * code + offset`. The scale is the block's first f16, and the offset its last
/// f16 times `OFFSET`; in a K format each is also multiplied by a signed factor.
pub(super) trait Format {
    const FORMAT: BlockFormat;
    /// 0 if codes are signed, minus the code of zero if a block has one f16, and else 1 or -1.
    const OFFSET: f32;
    /// The weights that share their factors.
    const SPAN: usize = GROUP;

    const LEN: usize = Self::FORMAT.block_len();
    const BYTES: usize = Self::FORMAT.block_bytes();
    const GROUPS: usize = Self::LEN / GROUP;
    const SCALE_AT: usize = Self::FORMAT.scale_offsets()[0];
    const OFFSET_AT: usize = *Self::FORMAT.scale_offsets().last().unwrap();

    fn codes<L: Lanes>(block: &[u8], group: usize) -> L::Bytes;
    fn factors(block: &[u8]) -> Factors;
}

macro_rules! formats {
    ($($name:ident {
        offset: $offset:literal, $(span: $span:literal,)?
        codes: |$block:ident, $group:pat_param| $codes:expr,
        factors: $factors:ident,
    })*) => {$(
        pub(super) struct $name;

        impl Format for $name {
            const FORMAT: BlockFormat = BlockFormat::$name;
            const OFFSET: f32 = $offset;
            $(const SPAN: usize = $span;)?

            #[inline(always)]
            fn codes<L: Lanes>($block: &[u8], $group: usize) -> L::Bytes {
                $codes
            }

            #[inline(always)]
            fn factors(block: &[u8]) -> Factors {
                $factors(block)
            }
        }
    )*};
}

formats! {
    Q4_0 {
        offset: -8.0,
        codes: |block, _| L::nibbles(&block[2..]),
        factors: ones,
    }
    Q4_1 {
        offset: 1.0,
        codes: |block, _| L::nibbles(&block[4..]),
        factors: ones,
    }
    Q5_0 {
        offset: -16.0,
        codes: |block, _| L::or(L::nibbles(&block[6..]), L::fifth_bits(word(block, 2))),
        factors: ones,
    }
    Q5_1 {
        offset: 1.0,
        codes: |block, _| L::or(L::nibbles(&block[8..]), L::fifth_bits(word(block, 4))),
        factors: ones,
    }
    Q8_0 {
        offset: 0.0,
        codes: |block, _| L::bytes(&block[2..]),
        factors: ones,
    }
    Q2K {
        offset: -1.0, span: 16,
        codes: |block, group| layer::<L>(&block[16..], 2, group, 0),
        factors: four_bit_pairs,
    }
    Q3K {
        offset: -4.0, span: 16,
        codes: |block, group| {
            L::or(layer::<L>(&block[32..], 2, group, 0), layer::<L>(block, 1, group, 2))
        },
        factors: centred_six_bits,
    }
    Q4K {
        offset: -1.0,
        codes: |block, group| layer::<L>(&block[16..], 4, group, 0),
        factors: six_bit_pairs,
    }
    Q5K {
        offset: -1.0,
        codes: |block, group| {
            L::or(layer::<L>(&block[48..], 4, group, 0), layer::<L>(&block[16..], 1, group, 4))
        },
        factors: six_bit_pairs,
    }
    Q6K {
        offset: -32.0, span: 16,
        codes: |block, group| {
            let low = L::bytes(&block[group / 4 * 64 + group % 2 * GROUP..]);
            L::or(L::field(low, group % 4 / 2 * 4, 4, 0), layer::<L>(&block[128..], 2, group, 4))
        },
        factors: whole_bytes,
    }
}

/// Evaluates `$body` with `$F` as the [`Format`] of `$format`, or else `$unknown`.
macro_rules! with_format {
    ($format:expr, $F:ident => $body:expr, _ => $unknown:expr) => {
        with_format!($format, $F => $body, _ => $unknown;
            Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2K Q3K Q4K Q5K Q6K)
    };
    ($format:expr, $F:ident => $body:expr, _ => $unknown:expr; $($name:ident)*) => {
        match $format {
            $(compute_core::op::BlockFormat::$name => {
                type $F = $crate::quantized::formats::$name;
                $body
            })*
            _ => $unknown,
        }
    };
}
pub(super) use with_format;

/// The `width` bits of `group`, moved to bit `to`, where groups fill 32 bytes from the lowest bits
/// up, and then the next 32.
#[inline(always)]
fn layer<L: Lanes>(bytes: &[u8], width: usize, group: usize, to: usize) -> L::Bytes {
    let bit = group * width;
    L::field(L::bytes(&bytes[bit / 8 * GROUP..]), bit % 8, width, to)
}

#[inline(always)]
fn word(block: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(pod_read_unaligned(&block[at..at + 4]))
}

/// One in each byte of a word, so that four factors are unpacked at once.
const EACH: u32 = 0x0101_0101;

#[inline(always)]
fn bytes_of([a, b, c, d]: [u32; 4]) -> [u8; 16] {
    cast([a.to_le(), b.to_le(), c.to_le(), d.to_le()])
}

#[inline(always)]
fn shared(scales: [u8; 16]) -> Factors {
    let offsets = scales;
    Factors { scales, offsets }
}

#[inline(always)]
fn ones(_: &[u8]) -> Factors {
    shared([1; 16])
}

#[inline(always)]
fn whole_bytes(block: &[u8]) -> Factors {
    shared(pod_read_unaligned(&block[192..208]))
}

#[inline(always)]
fn four_bit_pairs(block: &[u8]) -> Factors {
    let mut factors = shared(pod_read_unaligned(&block[..16]));
    for (scale, offset) in factors.scales.iter_mut().zip(&mut factors.offsets) {
        (*scale, *offset) = (*scale & 15, *offset >> 4);
    }
    factors
}

#[inline(always)]
fn centred_six_bits(block: &[u8]) -> Factors {
    let (first, second, high) = (word(block, 96), word(block, 100), word(block, 104));
    let join = |low: u32, shift: u32| low & (15 * EACH) | (high >> shift & (3 * EACH)) << 4;
    let mut scales = bytes_of([
        join(first, 0),
        join(second, 2),
        join(first >> 4, 4),
        join(second >> 4, 6),
    ]);
    for scale in &mut scales {
        *scale = scale.wrapping_sub(32);
    }
    shared(scales)
}

#[inline(always)]
fn six_bit_pairs(block: &[u8]) -> Factors {
    let unpack = |first: u32, low: u32| {
        let last = low & (15 * EACH) | first >> 2 & (48 * EACH);
        bytes_of([first & (63 * EACH), last, 0, 0])
    };
    Factors {
        scales: unpack(word(block, 4), word(block, 12)),
        offsets: unpack(word(block, 8), word(block, 12) >> 4),
    }
}
