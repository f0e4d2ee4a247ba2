//! What makes one unit vector of a text's tokens: pooling, then any dense layers.

use compute_dispatch::{DType, Device, NormOptions, Result, Tensor};

use crate::layers::{Linear, mask_value};

/// How the vectors of a text's tokens become one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pooling {
    /// Their mean.
    Mean,
    /// Their sum, over the square root of their number.
    MeanSqrtLength,
    /// Their mean, with weights that grow as their positions do.
    WeightedMean,
    /// The first, which is `[CLS]`.
    First,
    /// The last.
    Last,
    /// The largest value in each column.
    Max,
}

impl Pooling {
    /// The weight of the token `at` a position, in a text of `length`; for `Max`, its mask.
    pub(crate) fn share(self, at: usize, length: usize) -> f32 {
        let count = length as f32;
        match self {
            Self::Max => mask_value(at < length),
            _ if at >= length => 0.0,
            Self::Mean => count.recip(),
            Self::MeanSqrtLength => count.sqrt().recip(),
            Self::WeightedMean => (at + 1) as f32 / (count * (count + 1.0) / 2.0),
            Self::First => f32::from(at == 0),
            Self::Last => f32::from(at + 1 == length),
        }
    }

    /// Pools `[texts, length, width]` by its shares, which are `[texts, 1, length]`.
    pub(crate) fn apply(self, tokens: &Tensor, shares: &Tensor) -> Result<Tensor> {
        match self {
            Self::Max => tokens.add(&shares.t()?)?.max(1),
            _ => shares.matmul(tokens)?.index_axis(1, 0),
        }
    }
}

/// A layer after pooling, in f32.
#[derive(Debug)]
pub(crate) enum Step {
    Linear(Box<Linear>),
    Tanh,
    UnitLength,
}

/// All that follows an encoder.
#[derive(Debug)]
pub struct Head {
    pub(crate) pooling: Pooling,
    steps: Vec<Step>,
    /// RMSNorm gives a length of `sqrt(width)`, which this weight turns into 1.
    to_unit_length: Tensor,
}

/// Far below any squared length, and enough to keep a vector of zeros from becoming NaN.
const EPS: f64 = 1e-24;

impl Head {
    /// A head that keeps the first `width` values of what its steps give.
    pub(crate) fn new(
        device: &Device,
        pooling: Pooling,
        steps: Vec<Step>,
        width: usize,
    ) -> Result<Self> {
        let scale = (width as f64).powf(-0.5);
        Ok(Self {
            pooling,
            steps,
            to_unit_length: Tensor::full(device, DType::F32, &[width], scale)?,
        })
    }

    pub(crate) fn width(&self) -> usize {
        self.to_unit_length.len()
    }

    /// Writes a unit vector to `out` for each row of `pooled`.
    pub(crate) fn finish_into(&self, pooled: &Tensor, out: &Tensor) -> Result<()> {
        let mut x = pooled.cast(DType::F32)?;
        for step in &self.steps {
            x = match step {
                Step::Linear(linear) => linear.forward(&x)?,
                Step::Tanh => x.tanh()?,
                Step::UnitLength => {
                    let scale = (x.shape()[1] as f64).powf(-0.5);
                    x.rms_norm(NormOptions::new(EPS))?.affine(scale, 0.0)?
                }
            };
        }
        let options = NormOptions::new(EPS).weight(&self.to_unit_length);
        x.narrow(1, 0, self.width())?.rms_norm_into(options, out)
    }
}
