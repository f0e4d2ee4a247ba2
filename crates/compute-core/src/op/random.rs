use super::describe::{Axis, Describe, Work};
use super::operand::{Operands, accessors};
use super::recipe::Recipe;
use crate::{DType, Error, Result, Scalar, TensorSpec};

/// One step past f16's greatest value. Draws beyond it would pile up on that value. The other
/// dtypes reach as far as the precision in which their bounds are given.
const F16_LIMIT: f64 = 65536.0;

/// What random numbers are drawn from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Distribution {
    /// Evenly from `low` up to, but not including, `high`. For f16, neither is beyond 65536 in size.
    Uniform {
        /// The least value.
        low: f64,
        /// The bound above; the dtype must have a value in the range.
        high: f64,
    },
    /// The normal distribution.
    Normal {
        /// The mean.
        mean: f64,
        /// The standard deviation, which is not negative.
        deviation: f64,
    },
}

/// The constants that turn a fraction `u` into `clamp(fma(u, span, low), least, greatest)`.
/// Each is exact in the precision that the op computes in.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct UniformRange {
    /// The value at `u = 0`.
    pub low: f64,
    /// The width of the range.
    pub span: f64,
    /// The least value of the dtype in the range.
    pub least: f64,
    /// The greatest value of the dtype in the range.
    pub greatest: f64,
}

/// Fills `y`, of a float dtype, with numbers that depend only on the seed and their index.
///
/// Block `i` is [`philox`]`(seed, first_block + i)`, wrapping. In row-major order it gives four
/// elements, each from the fraction `u = (word >> 8) / 2^24`, computed in f32 and rounded to the
/// dtype. For f64 it gives two, from `u = ((word0 << 32 | word1) >> 11) / 2^53`, then words 2, 3.
///
/// A uniform value follows [`UniformRange`], and has the same bits on every backend. Normal values
/// come in pairs from fractions `u`, `v`: with `r = sqrt(-2 ln(1 - u))` they are
/// `mean + deviation * r * cos(2 pi v)`, then the same with `sin`.
#[derive(Clone, Debug, PartialEq)]
pub struct Random {
    pub(super) operands: Operands,
    distribution: Distribution,
    range: Option<UniformRange>,
    seed: u64,
    first_block: u64,
}

impl Random {
    /// See [`Device::next_random`](crate::Device::next_random) for one that continues a stream.
    pub fn new(
        distribution: Distribution,
        seed: u64,
        first_block: u64,
        y: TensorSpec,
    ) -> Result<Self> {
        let name = match distribution {
            Distribution::Uniform { .. } => "uniform",
            Distribution::Normal { .. } => "normal",
        };
        let operands = Operands::new(name).output("y", &y, DType::FLOATS)?;
        let option = |name, value| operands.option(name, value, y.dtype());
        let (distribution, range) = match distribution {
            Distribution::Uniform { low, high } => {
                let (low, high) = (option("low", low)?, option("high", high)?);
                let span = option("high - low", high - low)?;
                if y.dtype() == DType::F16 && low.abs().max(high.abs()) > F16_LIMIT {
                    let detail = format!(
                        "{low} up to {high} reaches past f16's range of -{F16_LIMIT} to {F16_LIMIT}; use bf16 or f32"
                    );
                    return Err(Error::argument(name, detail));
                }
                let (least, greatest) = values_within(y.dtype(), low, high);
                if least > greatest {
                    let detail = format!("{} has no value from {low} up to {high}", y.dtype());
                    return Err(Error::argument(name, detail));
                }
                let range = UniformRange {
                    low,
                    span,
                    least,
                    greatest,
                };
                (Distribution::Uniform { low, high }, Some(range))
            }
            Distribution::Normal { mean, deviation } => {
                if deviation < 0.0 {
                    let detail = format!("the deviation is {deviation}, but cannot be negative");
                    return Err(Error::argument(name, detail));
                }
                let (mean, deviation) = (option("mean", mean)?, option("deviation", deviation)?);
                (Distribution::Normal { mean, deviation }, None)
            }
        };
        Ok(Self {
            operands,
            distribution,
            range,
            seed,
            first_block,
        })
    }

    /// What is drawn from.
    pub fn distribution(&self) -> Distribution {
        self.distribution
    }

    /// The constants of a uniform distribution; `None` for any other.
    pub fn uniform_range(&self) -> Option<UniformRange> {
        self.range
    }

    /// The generator's key.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The counter of the first block.
    pub fn first_block(&self) -> u64 {
        self.first_block
    }

    /// How many blocks it uses.
    pub fn blocks(&self) -> u64 {
        let per_block = if self.y().dtype() == DType::F64 { 2 } else { 4 };
        self.y().layout().len().div_ceil(per_block) as u64
    }

    accessors! {
        /// The destination.
        y = outputs[0];
    }
}

impl Describe for Random {
    fn reads_output(&self, _: usize) -> bool {
        false
    }

    #[inline]
    fn work(&self) -> Work {
        Work::unless_empty(self.y())
    }

    fn axis(&self, _: &str, axis: usize) -> Axis {
        // A value depends on its index.
        Axis::coupled(axis)
    }

    fn decomposition(&self) -> Option<Result<Recipe>> {
        None
    }
}

/// The least value of `dtype` that is `low` or more, and the greatest that is less than `high`.
fn values_within(dtype: DType, low: f64, high: f64) -> (f64, f64) {
    let nearest = |value| Scalar::Float(value).cast(dtype).to_f64();
    let (least, greatest) = (nearest(low), nearest(high));
    (
        if least < low {
            -next_below(dtype, -least)
        } else {
            least
        },
        if greatest >= high {
            next_below(dtype, greatest)
        } else {
            greatest
        },
    )
}

fn next_below(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::F64 => value.next_down(),
        DType::F32 => (value as f32).next_down().into(),
        _ => {
            let [first, second, ..] = Scalar::Float(value).to_bytes(dtype);
            let bits = match u16::from_ne_bytes([first, second]) {
                0 => 0x8001,
                positive @ ..0x8000 => positive - 1,
                negative => negative + 1,
            };
            Scalar::from_bytes(dtype, &bits.to_ne_bytes()).map_or(value, Scalar::to_f64)
        }
    }
}

/// One block of Philox4x32-10 (Salmon et al., 2011). The key is `seed` and the counter is
/// `block`, each low word first; the counter's upper two words are zero.
#[inline]
pub fn philox(seed: u64, block: u64) -> [u32; 4] {
    philox4x32_10(
        [block as u32, (block >> 32) as u32, 0, 0],
        [seed as u32, (seed >> 32) as u32],
    )
}

#[inline]
fn philox4x32_10(mut words: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let first = u64::from(words[0]) * 0xd251_1f53;
        let second = u64::from(words[2]) * 0xcd9e_8d57;
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [
            key[0].wrapping_add(0x9e37_79b9),
            key[1].wrapping_add(0xbb67_ae85),
        ];
    }
    words
}

#[cfg(test)]
mod tests {
    use super::philox4x32_10;

    /// The known-answer vectors that the authors publish with Random123.
    #[test]
    fn philox_gives_the_published_answers() {
        let zeros = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
        assert_eq!(philox4x32_10([0; 4], [0; 2]), zeros);
        let ones = [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd];
        assert_eq!(philox4x32_10([u32::MAX; 4], [u32::MAX; 2]), ones);
        let pi = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344];
        let answer = [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1];
        assert_eq!(philox4x32_10(pi, [0xa409_3822, 0x299f_31d0]), answer);
    }
}
