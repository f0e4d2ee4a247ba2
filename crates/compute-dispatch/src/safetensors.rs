//! Tensors in the [safetensors](https://github.com/huggingface/safetensors) format.
//!
//! ```
//! use compute_dispatch::{Tensor, safetensors};
//!
//! let device = compute_dispatch::device("auto")?;
//! let x = Tensor::from_slice(&device, &[1.0f32, 2.0], &[2])?;
//! let path = std::env::temp_dir().join(format!("example-{}.safetensors", std::process::id()));
//! safetensors::save(&path, [("x", &x)])?;
//! assert_eq!(safetensors::load(&path, &device)?["x"].to_vec::<f32>()?, [1.0, 2.0]);
//! # std::fs::remove_file(path).unwrap();
//! # Ok::<(), compute_dispatch::Error>(())
//! ```

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use compute_core::{DType, Device, Error, Result};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use crate::Tensor;

const DTYPES: [(DType, Dtype); 10] = [
    (DType::U8, Dtype::U8),
    (DType::U32, Dtype::U32),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::F8E4M3, Dtype::F8_E4M3),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
];

/// Reads a file whole, and copies its tensors to `device`. Booleans become u8.
///
/// # Errors
/// [`Error::File`] if it cannot be read, is not in this format, or has a dtype that [`DType`] lacks.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<BTreeMap<String, Tensor>> {
    let file = path.as_ref().display();
    let bytes = std::fs::read(&path).map_err(|cause| Error::file(&file, cause))?;
    parse(&file, &bytes, device)
}

/// As [`load`], from a file's contents. Those of a large file can be mapped into memory.
pub fn load_bytes(bytes: &[u8], device: &Device) -> Result<BTreeMap<String, Tensor>> {
    parse(&"the given bytes", bytes, device)
}

/// Writes tensors, of any layout and device, under names that all differ.
pub fn save<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    let (file, mut contents) = (path.as_ref().display(), BTreeMap::new());
    for (name, tensor) in tensors {
        let name = name.as_ref();
        if name == "__metadata__"
            || contents
                .insert(name.to_owned(), (tensor, tensor.to_bytes()?))
                .is_some()
        {
            return Err(Error::file(&file, format!("the name `{name}` is taken")));
        }
    }
    let mut views = Vec::new();
    for (name, (tensor, bytes)) in &contents {
        let (_, dtype) = DTYPES
            .iter()
            .find(|(own, _)| *own == tensor.dtype())
            .expect("a test saves every dtype");
        let view = TensorView::new(*dtype, tensor.shape().to_vec(), bytes);
        views.push((name, view.map_err(|cause| Error::file(&file, cause))?));
    }
    safetensors::serialize_to_file(views, None, path.as_ref())
        .map_err(|cause| Error::file(&file, cause))
}

fn parse(file: &dyn Display, bytes: &[u8], device: &Device) -> Result<BTreeMap<String, Tensor>> {
    let tensors = SafeTensors::deserialize(bytes)
        .map_err(|cause| Error::file(file, format!("not a whole safetensors file: {cause}")))?;
    let upload = |(name, view): (&str, TensorView<'_>)| {
        let stored = if view.dtype() == Dtype::BOOL {
            Dtype::U8
        } else {
            view.dtype()
        };
        let Some(&(dtype, _)) = DTYPES.iter().find(|(_, theirs)| *theirs == stored) else {
            return Err(Error::file(
                file,
                format!("tensor `{name}` is {stored}, which is not supported"),
            ));
        };
        Ok((
            name.to_owned(),
            Tensor::from_bytes(device, dtype, view.data(), view.shape())?,
        ))
    };
    tensors.iter().map(upload).collect()
}
