//! Named weights, put on a device in one dtype.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use compute_dispatch::{
    ActivationRounding, BlockFormat, DType, Device, QuantizedMatmulOptions, QuantizedTensor, Tensor,
};
use memmap2::Mmap;
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};

use crate::files::{self, ModelFiles};
use crate::gguf::{Encoding, Gguf, own_name};
use crate::matrix::{Matrix, random_blocks};
use crate::settings::Settings;

/// Where a model gets its weights.
#[derive(Debug)]
pub struct Weights {
    device: Device,
    dtype: DType,
    rounding: ActivationRounding,
    source: Source,
}

#[derive(Debug)]
enum Source {
    /// One file or several shards, and the path that stands for them all.
    Files(PathBuf, Vec<WeightFile>),
    Gguf(Gguf),
    /// With the format of the matrices, if they are quantised.
    Random(Option<BlockFormat>),
}

#[derive(Debug)]
struct WeightFile {
    path: PathBuf,
    bytes: Mmap,
    /// Where the payload starts. It need not be aligned.
    start: usize,
    /// By their [`plain_name`].
    tensors: HashMap<String, TensorInfo>,
}

impl Weights {
    /// The tensors of `model.safetensors`, or of its shards. `folder` is empty or ends in a slash.
    pub fn open(files: &ModelFiles, folder: &str, device: &Device, dtype: DType) -> Result<Self> {
        let whole = format!("{folder}model.safetensors");
        let index = format!("{whole}.index.json");
        let path = files.first_of(&[&whole, &index])?;
        let shards = if path.ends_with(&index) {
            let map: BTreeMap<String, String> = Settings::read(&path)?.need("weight_map")?;
            let open = |name| WeightFile::open(&files.path(&format!("{folder}{name}"))?);
            let names: BTreeSet<_> = map.values().collect();
            names.into_iter().map(open).collect::<Result<_>>()?
        } else {
            vec![WeightFile::open(&path)?]
        };
        Ok(Self::new(Source::Files(path, shards), device, dtype))
    }

    /// The tensors of a GGUF file, by the names that transformers has for them.
    pub fn from_gguf(file: Gguf, device: &Device, dtype: DType) -> Self {
        Self::new(Source::Gguf(file), device, dtype)
    }

    /// Random weights of any name and shape. One seed gives the same model on every device.
    pub fn seeded(seed: u64, device: &Device, dtype: DType) -> Self {
        device.set_seed(seed);
        Self::new(Source::Random(None), device, dtype)
    }

    /// Like [`Weights::seeded`], with each [`Matrix`] in `format`.
    pub fn seeded_blocks(seed: u64, device: &Device, dtype: DType, format: BlockFormat) -> Self {
        device.set_seed(seed);
        Self::new(Source::Random(Some(format)), device, dtype)
    }

    fn new(source: Source, device: &Device, dtype: DType) -> Self {
        Self {
            device: device.clone(),
            dtype,
            rounding: ActivationRounding::None,
            source,
        }
    }

    /// Lets products with quantised matrices round their activations.
    pub fn with_rounding(self, rounding: ActivationRounding) -> Self {
        Self { rounding, ..self }
    }

    /// Whether a file has a tensor called `name`.
    pub fn has(&self, name: &str) -> bool {
        match &self.source {
            Source::Files(_, files) => files.iter().any(|file| file.tensors.contains_key(name)),
            Source::Gguf(file) => file.has(&own_name(name)),
            Source::Random(_) => false,
        }
    }

    /// The tensor called `name`, which must have `shape` and be finite.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        match &self.source {
            Source::Files(path, files) => {
                let file = files.iter().find(|file| file.tensors.contains_key(name));
                let file = file
                    .with_context(|| format!("{}: it has no such tensor", failure(name, path)))?;
                let load = || self.convert(&file.upload(&self.device, name, shape)?);
                load().with_context(|| failure(name, &file.path))
            }
            Source::Gguf(file) => match self.load_gguf(file, name, shape)? {
                Matrix::Dense(tensor) => Ok(tensor),
                Matrix::Quantized(blocks, _) => Ok(blocks.dequantize(self.dtype)?),
            },
            Source::Random(_) => {
                let is_norm_weight = shape.len() == 1 && name.ends_with("weight");
                let centre = f64::from(is_norm_weight);
                let range = centre - 0.05..centre + 0.05;
                Ok(Tensor::uniform(&self.device, DType::F32, shape, range)?.cast(self.dtype)?)
            }
        }
    }

    /// Like [`Weights::get`], but quantised weights stay so.
    pub fn matrix(&self, name: &str, shape: [usize; 2]) -> Result<Matrix> {
        match self.source {
            Source::Gguf(ref file) => self.load_gguf(file, name, &shape),
            Source::Random(Some(format)) => Ok(Matrix::Quantized(
                random_blocks(&self.device, format, shape)?,
                self.rounding,
            )),
            _ => Ok(Matrix::Dense(self.get(name, &shape)?)),
        }
    }

    fn load_gguf(&self, file: &Gguf, name: &str, shape: &[usize]) -> Result<Matrix> {
        let (name, device) = (&own_name(name), &self.device);
        let load = || match (file.tensor(name, shape)?, shape) {
            ((Encoding::Float(dtype), bytes), _) => Ok(Matrix::Dense(
                self.convert(&Tensor::from_bytes(device, dtype, bytes, shape)?)?,
            )),
            ((Encoding::Blocks(format), bytes), &[n, k]) => {
                let blocks = QuantizedTensor::from_bytes(device, format, bytes, &[n, k])?;
                // A scale that is not finite spoils its row's sum.
                let ones = Tensor::full(device, self.dtype, &[1, k], 1.0)?;
                let sums =
                    ones.quantized_matmul(&blocks, QuantizedMatmulOptions::new().f32_output(true))?;
                ensure!(is_finite(&sums)?, "it holds a NaN or an infinity");
                Ok(Matrix::Quantized(blocks, self.rounding))
            }
            _ => bail!("it is quantised, but is not a matrix"),
        };
        load().with_context(|| failure(name, &file.path))
    }

    fn convert(&self, stored: &Tensor) -> Result<Tensor> {
        let tensor = stored.cast(self.dtype)?;
        if !is_finite(&tensor)? {
            ensure!(is_finite(stored)?, "it holds a NaN or an infinity");
            bail!(
                "it holds a value too large for {}; try --dtype f32",
                self.dtype
            );
        }
        Ok(tensor)
    }
}

fn failure(name: &str, path: &Path) -> String {
    format!("cannot load `{name}` from {}", path.display())
}

/// A mean is finite if all its terms are, and unlike a sum it fits their dtype.
fn is_finite(tensor: &Tensor) -> Result<bool> {
    let mean = tensor.reshape(&[tensor.len()])?.mean(0)?.cast(DType::F32)?;
    Ok(tensor.is_empty() || mean.to_scalar::<f32>()?.is_finite())
}

/// A model that was saved with its task's head has a prefix on every name, and one that came from
/// TensorFlow has other names for a norm's parameters.
fn plain_name(name: &str) -> String {
    let mut prefixes = ["bert.", "transformer.", "model."].iter();
    let bare = prefixes.find_map(|prefix| name.strip_prefix(prefix));
    bare.unwrap_or(name)
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
}

impl WeightFile {
    fn open(path: &Path) -> Result<Self> {
        let (name, bytes) = (path.display(), files::map(path)?);
        let (header, metadata) = SafeTensors::read_metadata(&bytes)
            .with_context(|| format!("{name} is damaged; delete it, and fetch it again"))?;
        // Of two names that come to the same, the shorter is taken.
        let mut named: Vec<_> = metadata.tensors().into_iter().collect();
        named.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        let plain = |(name, info): (String, &TensorInfo)| (plain_name(&name), info.clone());
        Ok(Self {
            path: path.into(),
            bytes,
            start: size_of::<u64>() + header,
            tensors: named.into_iter().map(plain).collect(),
        })
    }

    fn upload(&self, device: &Device, name: &str, shape: &[usize]) -> Result<Tensor> {
        let info = &self.tensors[name];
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
}
