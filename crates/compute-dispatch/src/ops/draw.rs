use std::ops::Range;

use compute_core::op::{Distribution, Draw};
use compute_core::{DType, Device, Error, Result, TensorSpec};

use super::random::uniform;
use crate::tensor::Tensor;

/// A stream of random numbers that is kept on a device, so that each replay of a graph draws new
/// ones. Clones share the stream.
///
/// It gives the numbers that [`Tensor::uniform`] and [`Tensor::normal`] give after
/// [`Device::set_seed`], which a graph would repeat.
///
/// ```
/// use compute_dispatch::{DType, Generator};
///
/// let device = compute_dispatch::device("auto")?;
/// let generator = Generator::new(&device, 7)?;
/// let (graph, noise) = device.record(|| generator.normal(DType::F32, &[4], 0.0, 1.0))?;
/// let first = noise.to_vec::<f32>()?;
/// graph.replay()?;
/// assert_ne!(noise.to_vec::<f32>()?, first);
/// # Ok::<(), compute_dispatch::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Generator {
    state: Tensor,
}

impl Generator {
    /// The stream of `seed`, on `device`.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] inside a recording, where each replay would start it again.
    pub fn new(device: &Device, seed: u64) -> Result<Self> {
        if device.is_recording() {
            return Err(Error::InvalidArgument {
                op: "graph",
                detail: "each replay would restart this generator; create it before the recording"
                    .into(),
            });
        }
        let state = Tensor::from_slice(device, &[seed.cast_signed(), 0], &[2])?;
        Ok(Self { state })
    }

    /// Restarts the stream from `seed`, also for the graphs that draw from it.
    pub fn set_seed(&self, seed: u64) -> Result<()> {
        self.state.write(&[seed.cast_signed(), 0])
    }

    /// The seed and the place in the stream, as two i64. Read and write it to save and resume.
    pub fn state(&self) -> &Tensor {
        &self.state
    }

    /// As [`Tensor::to_device`]: a clone for its own device or a recorder, or else a copy.
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        let state = self.state.to_device(device)?;
        Ok(Self { state })
    }

    /// A tensor drawn evenly from `range`.
    pub fn uniform(&self, dtype: DType, shape: &[usize], range: Range<f64>) -> Result<Tensor> {
        self.draw(uniform(range), dtype, shape)
    }

    /// Writes [`Generator::uniform`] into `out`.
    pub fn uniform_into(&self, range: Range<f64>, out: &Tensor) -> Result<()> {
        self.draw_into(uniform(range), out)
    }

    /// A tensor drawn from the normal distribution with this mean and standard deviation.
    pub fn normal(
        &self,
        dtype: DType,
        shape: &[usize],
        mean: f64,
        deviation: f64,
    ) -> Result<Tensor> {
        self.draw(Distribution::Normal { mean, deviation }, dtype, shape)
    }

    /// Writes [`Generator::normal`] into `out`.
    pub fn normal_into(&self, mean: f64, deviation: f64, out: &Tensor) -> Result<()> {
        self.draw_into(Distribution::Normal { mean, deviation }, out)
    }

    fn draw(&self, distribution: Distribution, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let out = Tensor::unwritten(self.state.device(), TensorSpec::contiguous(dtype, shape)?)?;
        self.draw_into(distribution, &out).map(|()| out)
    }

    fn draw_into(&self, distribution: Distribution, out: &Tensor) -> Result<()> {
        let (spec, state) = (self.state.spec(), self.state.buffer());
        let op = Draw::new(distribution, spec, out.spec(), spec)?.into();
        state.device().run(&op, &[state], &[out.buffer(), state])
    }
}
