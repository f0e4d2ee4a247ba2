//! The safetensors layer: named tensors and metadata.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use compute_core::{DType, TensorSpec};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::error::FileError;
use super::limits::{MAX_FILE_ELEMENTS, check_size};
use crate::tensor::Tensor;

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
/// The header's length comes first, in this many bytes.
const PREFIX: usize = size_of::<u64>();
/// The longest header that safetensors accepts.
const MAX_HEADER: u64 = 100_000_000;

#[derive(Clone, Default)]
pub(super) struct Container {
    pub(super) metadata: BTreeMap<String, String>,
    /// Each is contiguous, and fills its bytes.
    pub(super) tensors: BTreeMap<String, Tensor>,
}

impl Container {
    /// Reads the header first, so that a wrong or oversized file is refused without being loaded.
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let io_error = |cause| FileError::Io {
            action: "read",
            path: path.into(),
            cause,
        };
        let file = File::open(path).map_err(io_error)?;
        let mut bytes = Vec::new();
        let read_more = |bytes: &mut Vec<u8>, count: u64| {
            (&file).take(count).read_to_end(bytes).map_err(io_error)
        };
        read_more(&mut bytes, PREFIX as u64)?;
        let header = bytes
            .first_chunk()
            .map_or(0, |&size| u64::from_le_bytes(size));
        if header <= MAX_HEADER {
            read_more(&mut bytes, header)?;
            let payload = declared_payload(bytes.get(PREFIX..).unwrap_or(&[]))?;
            // One byte more shows whether anything follows.
            read_more(&mut bytes, payload as u64 + 1)?;
        }
        Self::from_bytes(&bytes)
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self, FileError> {
        let explain = |error| FileError::Container(explain(&error, bytes));
        let (header, contents) = SafeTensors::read_metadata(bytes).map_err(explain)?;
        let payload = &bytes[PREFIX + header..];
        let mut tensors = BTreeMap::new();
        for (name, info) in contents.tensors() {
            let spec = spec(&name, info.dtype, &info.shape)?;
            let (start, end) = info.data_offsets;
            tensors.insert(name, Tensor::new(spec, payload[start..end].to_vec()));
        }
        let metadata = contents.metadata().clone().into_iter().flatten().collect();
        Ok(Self { metadata, tensors })
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, FileError> {
        let failed = |error: SafeTensorError| FileError::Container(error.to_string());
        let mut views = Vec::new();
        for (name, tensor) in &self.tensors {
            let Some(&(_, dtype)) = DTYPES.iter().find(|(ours, _)| *ours == tensor.spec.dtype())
            else {
                return Err(FileError::Tensor(format!(
                    "safetensors cannot hold `{name}`"
                )));
            };
            let view = TensorView::new(dtype, tensor.spec.shape().to_vec(), &tensor.bytes);
            views.push((name, view.map_err(failed)?));
        }
        let metadata = self.metadata.clone().into_iter().collect();
        safetensors::serialize(views, Some(metadata)).map_err(failed)
    }
}

/// The bytes that the header says follow it, or 0 if it cannot be parsed.
fn declared_payload(header: &[u8]) -> Result<usize, FileError> {
    let Ok(contents) = serde_json::from_slice::<safetensors::tensor::Metadata>(header) else {
        return Ok(0);
    };
    for (name, info) in contents.tensors() {
        spec(&name, info.dtype, &info.shape)?;
    }
    Ok(contents
        .data_len()
        .min(MAX_FILE_ELEMENTS.saturating_mul(64)))
}

fn spec(name: &str, dtype: Dtype, shape: &[usize]) -> Result<TensorSpec, FileError> {
    let Some(&(dtype, _)) = DTYPES.iter().find(|(_, theirs)| *theirs == dtype) else {
        let remedy = match (name, dtype) {
            ("mask", Dtype::BOOL) => "a mask is added to the scores, so use 0 and -inf",
            ("condition", Dtype::BOOL) => "convert it to u8",
            _ => "arithmetic takes f16, bf16, f32 or f64",
        };
        let detail = format!("tensor `{name}` has dtype {dtype}, which no op takes; {remedy}");
        return Err(FileError::Tensor(detail));
    };
    let spec = TensorSpec::contiguous(dtype, shape)
        .map_err(|error| FileError::Tensor(format!("tensor `{name}`: {error}")))?;
    check_size(name, &spec)?;
    Ok(spec)
}

fn explain(error: &SafeTensorError, bytes: &[u8]) -> String {
    use SafeTensorError::{
        HeaderTooLarge, HeaderTooSmall, InvalidHeaderLength, MetadataIncompleteBuffer,
    };
    let known = [
        (
            &b"PK\x03\x04"[..],
            "a zip archive, as torch.save and numpy.savez write",
        ),
        (b"\x93NUMPY", "a NumPy array"),
        (b"\x1f\x8b", "compressed with gzip"),
        (b"version ", "a Git LFS pointer"),
    ];
    let kind = known.iter().find(|(magic, _)| bytes.starts_with(magic));
    match (error, kind) {
        (HeaderTooLarge, Some((_, kind))) => format!("it is {kind}"),
        (HeaderTooLarge, None) => "it does not start with the length of a header".into(),
        (HeaderTooSmall, _) if bytes.is_empty() => "it is empty".into(),
        (HeaderTooSmall | InvalidHeaderLength, _) => {
            format!(
                "it is truncated: it ends inside its header, after {} bytes",
                bytes.len()
            )
        }
        (MetadataIncompleteBuffer, _) => {
            "it is truncated or has extra bytes: its tensors do not end where the file does".into()
        }
        (other, _) => other.to_string(),
    }
}
