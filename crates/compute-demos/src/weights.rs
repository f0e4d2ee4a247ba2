//! Named weights, put on a device in one dtype.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use compute_dispatch::{DType, Device, Tensor};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

/// Where a model gets its weights.
#[derive(Debug)]
pub struct Weights {
    device: Device,
    dtype: DType,
    file: Option<WeightFile>,
}

#[derive(Debug)]
struct WeightFile {
    path: PathBuf,
    bytes: Mmap,
    /// Where the payload starts. It need not be aligned.
    start: usize,
    metadata: Metadata,
}

impl Weights {
    /// The tensors of a safetensors file.
    pub fn open(path: &Path, device: &Device, dtype: DType) -> Result<Self> {
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        // SAFETY: model files are not changed in place; a download is renamed over the old one.
        let bytes = unsafe { Mmap::map(&file) }.with_context(|| format!("cannot read {name}"))?;
        let (header, metadata) = SafeTensors::read_metadata(&bytes)
            .with_context(|| format!("{name} is damaged; delete it, and fetch it again"))?;
        let file = WeightFile {
            path: path.into(),
            bytes,
            start: size_of::<u64>() + header,
            metadata,
        };
        Ok(Self {
            device: device.clone(),
            dtype,
            file: Some(file),
        })
    }

    /// Random weights of any name and shape. One seed gives the same model on every device.
    pub fn seeded(seed: u64, device: &Device, dtype: DType) -> Self {
        device.set_seed(seed);
        Self {
            device: device.clone(),
            dtype,
            file: None,
        }
    }

    /// The tensor called `name`, which must have `shape`.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let tensor = match &self.file {
            Some(file) => file
                .upload(&self.device, name, shape)
                .with_context(|| format!("cannot load `{name}` from {}", file.path.display()))?,
            None => {
                let is_norm_weight = shape.len() == 1 && name.ends_with("weight");
                let centre = f64::from(is_norm_weight);
                let range = centre - 0.05..centre + 0.05;
                Tensor::uniform(&self.device, DType::F32, shape, range)?
            }
        };
        Ok(tensor.cast(self.dtype)?)
    }
}

impl WeightFile {
    fn upload(&self, device: &Device, name: &str, shape: &[usize]) -> Result<Tensor> {
        let info = self.find(name).context("the file has no such tensor")?;
        ensure!(
            info.shape == shape,
            "its shape is {:?}, but config.json calls for {shape:?}",
            info.shape
        );
        let dtype = match info.dtype {
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            Dtype::F32 => DType::F32,
            Dtype::F64 => DType::F64,
            other => bail!("its dtype is {other}, but must be a float of 16 bits or more"),
        };
        let (first, end) = info.data_offsets;
        let bytes = &self.bytes[self.start..][first..end];
        Ok(Tensor::from_bytes(device, dtype, bytes, shape)?)
    }

    /// A model that was saved with its task's head has a prefix on every name.
    fn find(&self, name: &str) -> Option<&TensorInfo> {
        ["", "bert.", "transformer."]
            .iter()
            .find_map(|prefix| self.metadata.info(&format!("{prefix}{name}")))
    }
}
