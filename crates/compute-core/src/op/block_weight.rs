//! What the bytes of a block mean, one weight at a time: the definition that kernels are held to.

use half::f16;

use super::block_format::BlockFormat;

/// A weight as `scaled - minimum`. f32 holds both exactly.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct BlockWeight {
    /// The scale times the code, as that is stored.
    pub scaled: f32,
    /// What the weight shares with its neighbours. In a format with no minimum of its own, it is
    /// the scale times the code that stands for zero.
    pub minimum: f32,
}

impl BlockWeight {
    /// The dequantised weight.
    pub fn value(self) -> f32 {
        self.scaled - self.minimum
    }
}

impl BlockFormat {
    /// Where in a block its f16 scale is, and then any f16 for its minimum.
    #[doc(hidden)]
    pub const fn scale_offsets(self) -> &'static [usize] {
        match self {
            Self::Q4_0 | Self::Q5_0 | Self::Q8_0 => &[0],
            Self::Q4_1 | Self::Q5_1 | Self::Q4K | Self::Q5K => &[0, 2],
            Self::Q2K => &[80, 82],
            Self::Q3K => &[108],
            Self::Q6K => &[208],
        }
    }

    /// The weights of whole blocks.
    #[doc(hidden)]
    pub fn weights(self, blocks: &[u8]) -> impl ExactSizeIterator<Item = BlockWeight> {
        let (len, bytes) = (self.block_len(), self.block_bytes());
        let indices = 0..blocks.len() / bytes * len;
        indices.map(move |index| self.weight(&blocks[index / len * bytes..], index % len))
    }

    fn weight(self, block: &[u8], i: usize) -> BlockWeight {
        let half = |which: usize| {
            let at = self.scale_offsets()[which];
            f16::from_le_bytes([block[at], block[at + 1]]).to_f32()
        };
        // Field `index` of `width` bits, where each `run` of bytes from `start` holds as many
        // fields in its lowest bits, as many again in the next, and so on.
        let field = |start: usize, run: usize, width: usize, index: usize| {
            let (layer, layers) = (index / run, 8 / width);
            let byte = block[start + layer / layers * run + index % run];
            i32::from(byte) >> (layer % layers * width) & ((1 << width) - 1)
        };
        let signed = |at: usize| i32::from(block[at].cast_signed());
        // Each gives a scale, a code and a minimum.
        let centred = |factor: i32, code: i32, zero: f32| {
            let scale = half(0) * factor as f32;
            (scale, code, scale * zero)
        };
        let lowered = |[factor, minimum]: [i32; 2], code: i32| {
            (half(0) * factor as f32, code, half(1) * minimum as f32)
        };
        let six_bit_factors = || match i / 32 {
            group @ 0..4 => [4, 8].map(|start| field(start, 4, 8, group) & 63),
            group => [0, 1].map(|which| {
                field(12, 4, 4, group - 4 + 4 * which) | field(4 + 4 * which, 4, 2, group + 8) << 4
            }),
        };
        let (scale, code, minimum) = match self {
            Self::Q4_0 => centred(1, field(2, 16, 4, i), 8.0),
            Self::Q4_1 => lowered([1, -1], field(4, 16, 4, i)),
            Self::Q5_0 => centred(1, field(6, 16, 4, i) | field(2, 1, 1, i) << 4, 16.0),
            Self::Q5_1 => lowered([1, -1], field(8, 16, 4, i) | field(4, 1, 1, i) << 4),
            Self::Q8_0 => (half(0), signed(2 + i), 0.0),
            Self::Q2K => {
                let factors = [0, 16].map(|layer| field(0, 16, 4, layer + i / 16));
                lowered(factors, field(16, 32, 2, i))
            }
            Self::Q3K => {
                let factor = field(96, 8, 4, i / 16) | field(104, 4, 2, i / 16) << 4;
                let code = field(32, 32, 2, i) | field(0, 32, 1, i) << 2;
                centred(factor - 32, code, 4.0)
            }
            Self::Q4K => lowered(six_bit_factors(), field(16, 32, 4, i)),
            Self::Q5K => {
                let code = field(48, 32, 4, i) | field(16, 32, 1, i) << 4;
                lowered(six_bit_factors(), code)
            }
            Self::Q6K => {
                let code = field(0, 64, 4, i) | field(128, 32, 2, i) << 4;
                centred(signed(192 + i / 16), code, 32.0)
            }
        };
        let scaled = scale * code as f32;
        BlockWeight { scaled, minimum }
    }
}
