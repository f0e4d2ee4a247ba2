//! The safetensors layer: named tensors and metadata.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use compute_core::{DType, TensorSpec};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::error::FileError;
use super::limits::{MAX_FILE_ELEMENTS, check_size};
use crate::tensor::{Tensor, reserved};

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
        let (mut bytes, size) = (Vec::new(), file.metadata().map_err(io_error)?.len());
        let read_more = |bytes: &mut Vec<u8>, count: u64| {
            // A vector that is left to grow takes up to twice the room.
            let room = bytes.try_reserve_exact(count.min(size) as usize);
            room.map_err(|error| io_error(error.into()))?;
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
            let mut bytes = reserved(end - start)?;
            bytes.extend_from_slice(&payload[start..end]);
            tensors.insert(name, Tensor::new(spec, bytes));
        }
        let metadata = contents.metadata().clone().into_iter().flatten().collect();
        Ok(Self { metadata, tensors })
    }

    /// All that a file holds before its tensors, and where they lie: these, and the `later` ones.
    pub(super) fn header(
        &self,
        later: &[(&str, TensorSpec)],
    ) -> Result<(Vec<u8>, Metadata), FileError> {
        let own = self
            .tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor.spec));
        let specs: BTreeMap<_, _> = own.chain(later.iter().copied()).collect();
        let mut specs = Vec::from_iter(specs);
        // With the widest elements first, every tensor is aligned.
        specs.sort_by_key(|(_, spec)| Reverse(spec.dtype().size()));
        let (mut end, mut tensors) = (0, Vec::new());
        for (name, spec) in specs {
            let Some(&(_, dtype)) = DTYPES.iter().find(|(ours, _)| *ours == spec.dtype()) else {
                return Err(FileError::Tensor(format!(
                    "safetensors cannot hold `{name}`"
                )));
            };
            let data_offsets = (end, end + spec.buffer_size());
            let shape = spec.shape().to_vec();
            tensors.push((
                name.into(),
                TensorInfo {
                    dtype,
                    shape,
                    data_offsets,
                },
            ));
            end = data_offsets.1;
        }
        let failed = |error: SafeTensorError| FileError::Container(error.to_string());
        let metadata = self.metadata.clone().into_iter().collect();
        let contents = Metadata::new(Some(metadata), tensors).map_err(failed)?;
        let mut text = serde_json::to_vec(&contents).map_err(|error| failed(error.into()))?;
        text.resize(text.len().next_multiple_of(PREFIX), b' ');
        let length = text.len() as u64;
        if length > MAX_HEADER {
            return Err(failed(SafeTensorError::HeaderTooLarge));
        }
        Ok(([&length.to_le_bytes()[..], &text].concat(), contents))
    }

    pub(super) fn to_bytes(&self) -> Result<Vec<u8>, FileError> {
        let (header, contents) = self.header(&[])?;
        let mut bytes = reserved(header.len() + contents.data_len())?;
        bytes.extend(header);
        for name in contents.offset_keys() {
            bytes.extend_from_slice(&self.tensors[&name].bytes);
        }
        Ok(bytes)
    }
}

/// The bytes that the header says follow it, or 0 if it cannot be parsed.
fn declared_payload(header: &[u8]) -> Result<usize, FileError> {
    let Ok(contents) = serde_json::from_slice::<Metadata>(header) else {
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
    if name == "mask" && ![Dtype::F16, Dtype::BF16, Dtype::F32, Dtype::F64].contains(&dtype) {
        return Err(FileError::Tensor(format!(
            "tensor `mask` has dtype {dtype}, but a mask is a float that is added to the scores; \
             in place of 1 to keep and 0 to hide, use 0 and -inf"
        )));
    }
    let Some(&(dtype, _)) = DTYPES.iter().find(|(_, theirs)| *theirs == dtype) else {
        let remedy = match (name, dtype) {
            ("condition" | "y", Dtype::BOOL) => "convert it to u8",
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
