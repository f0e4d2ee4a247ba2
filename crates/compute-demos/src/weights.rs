//! Named weights, put on a device in one dtype.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use compute_dispatch::{DType, Device, Tensor};
use memmap2::Mmap;
use safetensors::tensor::TensorInfo;
use safetensors::{Dtype, SafeTensors};

use crate::files::ModelFiles;
use crate::matrix::Matrix;
use crate::settings::Settings;

/// Where a model gets its weights.
#[derive(Debug)]
pub struct Weights {
    device: Device,
    dtype: DType,
    source: Source,
}

#[derive(Debug)]
enum Source {
    /// One file or several shards, and the path that stands for them all.
    Files(PathBuf, Vec<WeightFile>),
    Random,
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
        Ok(Self {
            device: device.clone(),
            dtype,
            source: Source::Files(path, shards),
        })
    }

    /// Random weights of any name and shape. One seed gives the same model on every device.
    pub fn seeded(seed: u64, device: &Device, dtype: DType) -> Self {
        device.set_seed(seed);
        Self {
            device: device.clone(),
            dtype,
            source: Source::Random,
        }
    }

    /// Whether a file has a tensor called `name`.
    pub fn has(&self, name: &str) -> bool {
        let has = |file: &WeightFile| file.tensors.contains_key(name);
        matches!(&self.source, Source::Files(_, files) if files.iter().any(has))
    }

    /// The tensor called `name`, which must have `shape` and be finite.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let Source::Files(path, files) = &self.source else {
            let is_norm_weight = shape.len() == 1 && name.ends_with("weight");
            let centre = f64::from(is_norm_weight);
            let range = centre - 0.05..centre + 0.05;
            return Ok(Tensor::uniform(&self.device, DType::F32, shape, range)?.cast(self.dtype)?);
        };
        let failure = |path: &Path| format!("cannot load `{name}` from {}", path.display());
        let file = files.iter().find(|file| file.tensors.contains_key(name));
        let file = file.with_context(|| format!("{}: it has no such tensor", failure(path)))?;
        let load = || self.convert(&file.upload(&self.device, name, shape)?);
        load().with_context(|| failure(&file.path))
    }

    /// Like [`Weights::get`], for the weight of a linear layer or a table of words.
    pub fn matrix(&self, name: &str, shape: [usize; 2]) -> Result<Matrix> {
        Ok(Matrix(self.get(name, &shape)?))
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
        let name = path.display();
        let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
        // SAFETY: model files are not changed in place; a download is renamed over the old one.
        let bytes = unsafe { Mmap::map(&file) }.with_context(|| format!("cannot read {name}"))?;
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
