use compute_core::op::Sample;
use compute_core::{DType, Error, Result, TensorSpec};

use super::draw::Generator;
use super::sort::SortOrder;
use crate::tensor::Tensor;

/// How [`Tensor::sample`] narrows its choice. The steps apply in the order of these methods, as in
/// transformers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct SampleOptions {
    temperature: f64,
    top_k: usize,
    top_p: f64,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl SampleOptions {
    /// Draws from the softmax of all the logits.
    pub fn new() -> Self {
        Self {
            temperature: 1.0,
            top_k: usize::MAX,
            top_p: 1.0,
        }
    }

    /// Divides the logits by this, which lies from 1e-30 to 1e30. 0 takes the likeliest.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.temperature = temperature;
        self
    }

    /// Keeps no more than the `k` likeliest, of which there must be one at least.
    pub fn top_k(mut self, k: usize) -> Self {
        self.top_k = k;
        self
    }

    /// Keeps the fewest of the likeliest that have this share of the probability, from 0 to 1.
    pub fn top_p(mut self, top_p: f64) -> Self {
        self.top_p = top_p;
        self
    }
}

/// Sampling.
impl Tensor {
    /// Draws a column from each row of these logits, as an i64. It all happens on the device, so
    /// each replay of a graph draws anew. A row whose largest logit is not finite gives its argmax.
    ///
    /// ```
    /// use compute_dispatch::{Generator, SampleOptions, Tensor};
    ///
    /// let device = compute_dispatch::device("auto")?;
    /// let generator = Generator::new(&device, 7)?;
    /// let logits = Tensor::from_slice(&device, &[0.5f32, 2.0, -1.0, 1.9], &[4])?;
    /// let options = SampleOptions::new().temperature(0.8).top_k(2);
    /// let token = logits.sample(&generator, options)?.to_scalar::<i64>()?;
    /// assert!(token == 1 || token == 3);
    /// # Ok::<(), compute_dispatch::Error>(())
    /// ```
    #[doc(alias = "multinomial")]
    pub fn sample(&self, generator: &Generator, options: SampleOptions) -> Result<Self> {
        let rows = &self.shape()[..self.rank().saturating_sub(1)];
        let out = Self::unwritten(self.device(), TensorSpec::contiguous(DType::I64, rows)?)?;
        self.sample_into(generator, options, &out).map(|()| out)
    }

    /// Writes [`Tensor::sample`] into `out`, which may also be u32 or i32.
    pub fn sample_into(
        &self,
        generator: &Generator,
        options: SampleOptions,
        out: &Self,
    ) -> Result<()> {
        let (temperature, top_k) = match options.temperature {
            0.0 => (1.0, options.top_k.min(1)),
            temperature => (temperature, options.top_k),
        };
        if top_k == 0 {
            return Err(Error::InvalidArgument {
                op: "sample",
                detail: "top_k is 0, but must be 1 or more".into(),
            });
        }
        let draws = TensorSpec::contiguous(DType::F32, out.shape())?;
        let of = |logits: &Self| {
            let op = Sample::new(logits.spec(), draws, out.spec())?;
            op.with_temperature(temperature)?.with_top_p(options.top_p)
        };
        // A call that is refused leaves the generator as it was.
        let of_all = of(self)?;
        let draws = generator.uniform(DType::F32, out.shape(), 0.0..1.0)?;
        let last = self.rank() - 1;
        let k = top_k.min(self.shape()[last]);
        if k == self.shape()[last] && options.top_p == 1.0 {
            return out.receive(of_all, &[self.buffer(), draws.buffer()]);
        }
        let top = self.top_k_as(k, last, SortOrder::Descending, out.dtype())?;
        let op = of(&top.values)?.with_labels(top.indices.spec())?;
        out.receive(
            op,
            &[top.values.buffer(), draws.buffer(), top.indices.buffer()],
        )
    }
}
