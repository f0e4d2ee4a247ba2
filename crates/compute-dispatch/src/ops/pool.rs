use compute_core::Result;
use compute_core::op::{Pool, Pooling};

use super::window::{PerAxis, windows};
use crate::Tensor;

/// The windows of a pooling.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PoolOptions {
    size: PerAxis,
    stride: PerAxis,
    padding: PerAxis,
    ceil: bool,
    counts_padding: bool,
}

impl PoolOptions {
    /// Windows of this size, side by side.
    pub fn new(size: impl Into<PerAxis>) -> Self {
        let size = size.into();
        Self {
            size,
            stride: size,
            padding: 0.into(),
            ceil: false,
            counts_padding: true,
        }
    }

    /// How far the window moves from one place to the next.
    pub fn stride(self, stride: impl Into<PerAxis>) -> Self {
        Self {
            stride: stride.into(),
            ..self
        }
    }

    /// How far it may reach past each end: half its size at most.
    pub fn padding(self, padding: impl Into<PerAxis>) -> Self {
        Self {
            padding: padding.into(),
            ..self
        }
    }

    /// Whether there is a last window that overhangs the end, unless it would hold only padding.
    #[doc(alias = "ceil_mode")]
    pub fn ceil(self, ceil: bool) -> Self {
        Self { ceil, ..self }
    }

    /// Whether a mean counts the padding, as zeros. It does by default.
    #[doc(alias = "count_include_pad")]
    pub fn count_padding(self, counts_padding: bool) -> Self {
        Self {
            counts_padding,
            ..self
        }
    }

    fn average(self) -> Pooling {
        if self.counts_padding {
            Pooling::Average
        } else {
            Pooling::AverageWithoutPadding
        }
    }
}

/// Pooling of `[batch, channels, length]` or `[batch, channels, height, width]`, by PyTorch's rules.
impl Tensor {
    /// The largest element of each window; NaN if there is one.
    #[doc(alias = "max_pool1d", alias = "max_pool2d")]
    pub fn max_pool(&self, options: PoolOptions) -> Result<Self> {
        self.pool(Pooling::Max, options)
    }

    /// Writes [`Tensor::max_pool`] into `out`.
    pub fn max_pool_into(&self, options: PoolOptions, out: &Self) -> Result<()> {
        out.receive(
            self.pooling(Pooling::Max, options, Some(out))?,
            &[self.buffer()],
        )
    }

    /// The mean of each window.
    #[doc(alias = "avg_pool1d", alias = "avg_pool2d")]
    pub fn avg_pool(&self, options: PoolOptions) -> Result<Self> {
        self.pool(options.average(), options)
    }

    /// Writes [`Tensor::avg_pool`] into `out`.
    pub fn avg_pool_into(&self, options: PoolOptions, out: &Self) -> Result<()> {
        out.receive(
            self.pooling(options.average(), options, Some(out))?,
            &[self.buffer()],
        )
    }

    fn pool(&self, pooling: Pooling, options: PoolOptions) -> Result<Self> {
        let op = self.pooling(pooling, options, None)?;
        let y = **op.y();
        self.output_of(op, &[self.buffer()], y)
    }

    fn pooling(&self, pooling: Pooling, options: PoolOptions, out: Option<&Self>) -> Result<Pool> {
        let (op, x) = (pooling.name(), self.spec());
        let sizes = options.size.along(op, x.shape())?;
        let windows = windows(
            op,
            x.shape(),
            &sizes,
            [options.stride, options.padding, 1.into()],
        )?;
        let shape = Pool::output_shape(pooling, &windows, options.ceil, &x)?;
        Pool::new(
            pooling,
            &windows,
            options.ceil,
            x,
            self.output_spec(op, &shape, out)?,
        )
    }
}
