//! Values that have broken kernels before, and ordinary ones.

use compute_core::op::philox;
use compute_core::{DType, Scalar, TensorSpec};

use crate::contract::largest;
use crate::tensor::Tensor;

/// What a row holds. Finite values stay finite: they stop at the largest of their dtype.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Values {
    /// A bell curve of this deviation around zero.
    Bell(f64),
    /// A bell curve of deviation 1 around this mean, of either sign.
    Around(f64),
    Between(f64, f64),
    /// Integers from minus to plus this.
    Integers(u32),
    /// Of either sign, with exponents spread evenly between 2 to these powers.
    Exponents(f64, f64),
    /// One value, of about this size.
    Constant(f64),
    /// Plus and minus this, in turn.
    Alternating(f64),
    /// This, then steps of one.
    Ramp(f64),
    /// A bell curve with one value this large, often the first or the last.
    Outlier(f64),
    /// A bell curve with a NaN or an infinity here and there.
    NonFinite,
    /// A bell curve, and this value in place of about half of it.
    Holes(f64),
    /// Zeros, and this value from some column on.
    Padded(f64),
    OneOf(&'static [f64]),
    /// Any bit pattern.
    Bits,
    /// Values at which some cast rounds to even, saturates or overflows, and their neighbours.
    CastEdges,
}

impl Values {
    /// What every element-wise op must get right.
    pub(crate) const SPECIAL: Self = Self::OneOf(&[
        0.0,
        -0.0,
        1.0,
        -1.0,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::NAN,
        f64::MAX,
        f64::MIN,
        f32::MIN_POSITIVE as f64,
        -1e-40,
        1e-40,
        6e-8,
        2e13,
        -2e13,
        2e19,
        -2e19,
    ]);

    fn fill(self, row: &mut [f64], stream: &mut Stream) {
        let width = row.len();
        let sign = stream.sign();
        let (level, anywhere) = (stream.between(0.5, 1.0), stream.below(width));
        let special = [0, width - 1, anywhere][stream.below(3)];
        let is_spoiled = stream.below(2) == 0;
        for (column, value) in row.iter_mut().enumerate() {
            *value = match self {
                Self::Bell(deviation) => deviation * stream.bell(),
                Self::Around(mean) => sign * mean + stream.bell(),
                Self::Between(low, high) => stream.between(low, high),
                Self::Integers(most) => {
                    stream.below(2 * most as usize + 1) as f64 - f64::from(most)
                }
                Self::Exponents(low, high) => stream.sign() * stream.between(low, high).exp2(),
                Self::Constant(size) => sign * level * size,
                Self::Alternating(size) => [size, -size][column % 2],
                Self::Ramp(start) => start + column as f64,
                Self::Outlier(size) if column == special => sign * size,
                Self::NonFinite if is_spoiled && (column == special || column == anywhere) => {
                    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY][stream.below(3)]
                }
                Self::Holes(hole) if stream.below(2) == 0 => hole,
                Self::Padded(padding) if column >= anywhere => padding,
                Self::Padded(_) => 0.0,
                Self::OneOf(choices) => choices[stream.below(choices.len())],
                _ => stream.bell(),
            };
        }
    }
}

pub(super) fn tensor(spec: TensorSpec, kinds: &[Values], stream: &mut Stream) -> Tensor {
    let dtype = spec.dtype();
    let (starts, width, _) = spec.layout().split_last_axis();
    let most = largest(dtype);
    let mut bytes = Vec::with_capacity(spec.buffer_size());
    let mut push = |element: [u8; 8]| bytes.extend_from_slice(&element[..dtype.size()]);
    let mut row = vec![0.0; width];
    for _ in 0..if width == 0 { 0 } else { starts.len() } {
        match kinds[stream.below(kinds.len())] {
            Values::Bits => (0..width).for_each(|_| push(stream.bits().to_le_bytes())),
            Values::CastEdges => (0..width).for_each(|_| push(cast_edge(dtype, stream))),
            kind => {
                kind.fill(&mut row, stream);
                for &value in &row {
                    let value = if value.is_finite() {
                        value.clamp(-most, most)
                    } else {
                        value
                    };
                    push(Scalar::Float(value).to_bytes(dtype));
                }
            }
        }
    }
    Tensor::new(spec, bytes)
}

fn cast_edge(dtype: DType, stream: &mut Stream) -> [u8; 8] {
    const EXPONENTS: [i32; 20] = [
        -150, -134, -127, -25, -15, -10, -7, -1, 0, 7, 8, 14, 15, 16, 24, 30, 31, 32, 62, 63,
    ];
    let exponent = match stream.below(4) {
        0 => [127, 128, 53, 40][stream.below(4)],
        _ => EXPONENTS[stream.below(EXPONENTS.len())],
    };
    // Half a step of f8e4m3, bf16, f16 or f32: a tie, when it is added to a value of that dtype.
    let tie = 0.5f64.powi([4, 8, 11, 24][stream.below(4)]);
    let mantissa = [1.0, 1.0 + tie, 1.0 + 3.0 * tie, 2.0 - tie, 1.75 + tie][stream.below(5)];
    let edge = Scalar::Float(stream.sign() * mantissa * 2f64.powi(exponent));
    let neighbour = stream.below(3) as i64 - 1;
    let bits = u64::from_le_bytes(edge.to_bytes(dtype));
    bits.wrapping_add_signed(neighbour).to_le_bytes()
}

/// Random numbers in bulk, from one seed that a strategy drew.
pub(crate) struct Stream {
    seed: u64,
    drawn: u64,
    block: [u32; 4],
}

impl Stream {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            seed,
            drawn: 0,
            block: [0; 4],
        }
    }

    pub(crate) fn bits(&mut self) -> u64 {
        let half = (self.drawn % 2) as usize * 2;
        if half == 0 {
            self.block = philox(self.seed, self.drawn / 2);
        }
        self.drawn += 1;
        u64::from(self.block[half]) << 32 | u64::from(self.block[half + 1])
    }

    pub(crate) fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.bits() as f64 / u64::MAX as f64)
    }

    fn sign(&mut self) -> f64 {
        [1.0, -1.0][self.below(2)]
    }

    /// The sum of three even draws, which has deviation 1.
    fn bell(&mut self) -> f64 {
        let bits = self.bits();
        let third = |bits: u64| bits as f64 / (u64::MAX / 2) as f64 - 1.0;
        third(bits) + third(bits.rotate_left(21)) + third(bits.rotate_left(42))
    }
}
