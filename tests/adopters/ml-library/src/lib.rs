//! A small ML library that gets AMD GPUs by forwarding one feature flag. It has no `cfg`.

use compute_dispatch::{DType, Device, MatmulOptions, Result, Tensor};

/// A linear classifier, trained by gradient descent on the cross-entropy.
#[derive(Debug)]
pub struct Classifier {
    weight: Tensor,
    bias: Tensor,
}

impl Classifier {
    /// An untrained classifier on the best device.
    pub fn new(features: usize, classes: usize) -> Result<Self> {
        let device = compute_dispatch::device("auto")?;
        Ok(Self {
            weight: Tensor::zeros(&device, DType::F32, &[features, classes])?,
            bias: Tensor::zeros(&device, DType::F32, &[classes])?,
        })
    }

    /// Where it computes.
    pub fn device(&self) -> &Device {
        self.weight.device()
    }

    /// Takes `steps` steps over all of `samples`, which has a row of features for each label.
    pub fn fit(&mut self, samples: &[f32], labels: &[u32], rate: f64, steps: usize) -> Result<()> {
        let (device, [features, classes]) = (self.device(), self.weight.dims()?);
        let x = Tensor::from_slice(device, samples, &[labels.len(), features])?;
        let identity: Vec<f32> = (0..classes * classes)
            .map(|index| f32::from(index % (classes + 1) == 0))
            .collect();
        let labels = Tensor::from_slice(device, labels, &[labels.len()])?;
        let targets = Tensor::from_slice(device, &identity, &[classes; 2])?.gather_rows(&labels)?;
        // A GPU reports a label out of range here, before the model has changed.
        device.synchronize()?;
        if steps == 0 || labels.is_empty() {
            return Ok(());
        }

        let descend = MatmulOptions::new()
            .alpha(-rate / labels.len() as f64)
            .beta(1.0);
        let (step, ()) = device.record(|| {
            let error = self.logits(&x)?.softmax()?.sub(&targets)?;
            x.t()?.matmul_into(&error, descend, &self.weight)?;
            self.bias
                .sub_into(&error.mean(0)?.affine(rate, 0.0)?, &self.bias)
        })?;
        (1..steps).try_for_each(|_| step.replay())
    }

    /// The likeliest class of each row of `samples`.
    pub fn predict(&self, samples: &[f32]) -> Result<Vec<u32>> {
        let [features, _] = self.weight.dims()?;
        let shape = [samples.len() / features.max(1), features];
        let x = Tensor::from_slice(self.device(), samples, &shape)?;
        self.logits(&x)?.argmax(1)?.cast(DType::U32)?.to_vec()
    }

    fn logits(&self, x: &Tensor) -> Result<Tensor> {
        x.matmul_with(&self.weight, MatmulOptions::new().bias(&self.bias))
    }
}
