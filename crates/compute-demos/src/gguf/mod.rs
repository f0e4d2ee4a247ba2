//! A GGUF file, which holds a model's settings, tokenizer and weights.

mod names;
mod vocabulary;

use std::collections::HashMap;
use std::io::Cursor;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use compute_dispatch::{BlockFormat, DType};
use gguf_rs_lib::prelude::{GGUFFileReader, GGUFTensorType, MetadataValue};
use memmap2::Mmap;
use serde_json::{Value, json};

use crate::files;
use crate::settings::Settings;
pub use names::own_name;
pub use vocabulary::{generation, tokenizer};

/// An open file.
#[derive(Debug)]
pub struct Gguf {
    /// Where it is.
    pub path: PathBuf,
    /// Its metadata.
    pub settings: Settings,
    bytes: Mmap,
    tensors: HashMap<String, Entry>,
}

#[derive(Debug)]
struct Entry {
    /// With the adjacent axis last, which is the reverse of the file's order.
    shape: Vec<usize>,
    kind: GGUFTensorType,
    bytes: Range<usize>,
}

/// How a tensor's elements are stored.
#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// One by one.
    Float(DType),
    /// Quantised.
    Blocks(BlockFormat),
}

impl Gguf {
    /// Whether `--model` names a GGUF file, and not a folder or a model on the hub.
    pub fn is_named_by(model: &str) -> bool {
        let path = Path::new(model);
        path.is_file() || (model.ends_with(".gguf") && !path.is_dir())
    }

    /// Reads the metadata and the list of tensors.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, bytes) = (path.display(), files::map(path)?);
        let damaged = || format!("{name} is damaged, or is not a GGUF file of version 3");
        // The reader checks that every tensor lies within the file.
        let reader = GGUFFileReader::new(Cursor::new(&bytes[..])).with_context(damaged)?;
        let metadata = reader.metadata().iter();
        let values = metadata.map(|(key, value)| (key.clone(), to_json(value)));
        let settings = Settings::new(name.to_string(), values.collect());
        let mut tensors = HashMap::new();
        for info in reader.tensor_infos() {
            let start = (reader.tensor_data_offset() + info.data_offset()) as usize;
            let entry = Entry {
                shape: info
                    .shape()
                    .dims()
                    .iter()
                    .rev()
                    .map(|&size| size as usize)
                    .collect(),
                kind: info.tensor_type(),
                bytes: start..start + info.expected_data_size() as usize,
            };
            tensors.insert(info.name().to_owned(), entry);
        }
        if settings.get_or("split.count", 0)? > 1 {
            settings.refuse::<()>("split.count")?;
        }
        Ok(Self {
            path: path.into(),
            settings,
            bytes,
            tensors,
        })
    }

    /// Whether it has a tensor called `name`.
    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// Refuses a tensor that a Llama of so many layers has no use for.
    pub fn check_names(&self, layers: usize) -> Result<()> {
        let unknown = self
            .tensors
            .keys()
            .filter(|name| !names::is_known(name, layers));
        if let Some(name) = unknown.min() {
            let path = self.path.display();
            bail!("{path} has the tensor `{name}`, which this program does not support");
        }
        Ok(())
    }

    /// The bytes of the tensor called `name`, which must have `shape`.
    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<(Encoding, &[u8])> {
        let entry = self.tensors.get(name).context("it has no such tensor")?;
        ensure!(
            entry.shape == shape,
            "its shape is {:?}, but the file's settings call for {shape:?}",
            entry.shape
        );
        let encoding = match entry.kind {
            GGUFTensorType::F16 => Encoding::Float(DType::F16),
            GGUFTensorType::BF16 => Encoding::Float(DType::BF16),
            GGUFTensorType::F32 => Encoding::Float(DType::F32),
            GGUFTensorType::F64 => Encoding::Float(DType::F64),
            kind => match BlockFormat::from_gguf_type(kind as u32) {
                Some(format) => Encoding::Blocks(format),
                None => bail!(
                    "its type is {}, which this program does not support",
                    kind.name()
                ),
            },
        };
        Ok((encoding, &self.bytes[entry.bytes.clone()]))
    }

    /// The `count` values of an f32 vector, which must all be above zero.
    pub fn factors(&self, name: &str, count: usize) -> Result<Vec<f32>> {
        let read = || {
            let (Encoding::Float(DType::F32), bytes) = self.tensor(name, &[count])? else {
                bail!("its type is not F32");
            };
            let values = bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes);
            ensure!(
                values.clone().all(|value| value > 0.0),
                "a value is not above zero"
            );
            Ok(values.collect())
        };
        read().with_context(|| format!("cannot load `{name}` from {}", self.path.display()))
    }
}

fn to_json(value: &MetadataValue) -> Value {
    // JSON would make it null, which stands for a default.
    let float = |value: f64| match value.is_finite() {
        true => json!(value),
        false => json!(value.to_string()),
    };
    match value {
        MetadataValue::Bool(value) => json!(value),
        MetadataValue::String(text) => json!(text),
        MetadataValue::Array(values) => values.iter().map(to_json).collect(),
        MetadataValue::F32(value) => float((*value).into()),
        MetadataValue::F64(value) => float(*value),
        whole => whole.as_u64().map_or(json!(whole.as_i64()), Value::from),
    }
}
