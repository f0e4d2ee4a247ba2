use std::ops::Range;

use compute_core::op::Distribution;
use compute_core::{DType, Device, Result, TensorSpec};

use crate::Tensor;

/// Random numbers from the device's Philox stream, which [`Device::set_seed`] restarts.
///
/// One seed gives the same uniform values, bit for bit, on every device. A graph repeats them in
/// each replay; a [`Generator`](crate::Generator) draws new ones.
impl Tensor {
    /// A tensor drawn evenly from `range`.
    #[doc(alias = "rand")]
    pub fn uniform(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        range: Range<f64>,
    ) -> Result<Self> {
        Self::random(device, dtype, shape, uniform(range))
    }

    /// Replaces the elements with values drawn evenly from `range`.
    pub fn fill_uniform(&self, range: Range<f64>) -> Result<()> {
        self.fill_random(uniform(range))
    }

    /// A tensor drawn from the normal distribution with this mean and standard deviation.
    #[doc(alias = "randn")]
    pub fn normal(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        mean: f64,
        deviation: f64,
    ) -> Result<Self> {
        Self::random(
            device,
            dtype,
            shape,
            Distribution::Normal { mean, deviation },
        )
    }

    /// Replaces the elements with values drawn as in [`Tensor::normal`].
    pub fn fill_normal(&self, mean: f64, deviation: f64) -> Result<()> {
        self.fill_random(Distribution::Normal { mean, deviation })
    }

    fn random(
        device: &Device,
        dtype: DType,
        shape: &[usize],
        distribution: Distribution,
    ) -> Result<Self> {
        let y = TensorSpec::contiguous(dtype, shape)?;
        let op = device.next_random(distribution, y)?;
        Self::output_on(device, op, &[], y)
    }

    fn fill_random(&self, distribution: Distribution) -> Result<()> {
        self.receive(self.device().next_random(distribution, self.spec())?, &[])
    }
}

pub(super) fn uniform(range: Range<f64>) -> Distribution {
    Distribution::Uniform {
        low: range.start,
        high: range.end,
    }
}
