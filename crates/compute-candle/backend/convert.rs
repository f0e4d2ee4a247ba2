//! candle's dtypes, layouts and host data as ours, and back.

use compute_dispatch::{DType as Ours, Device, Tensor};
use float8::F8E4M3;

use super::unsupported;
use crate::backend::BackendStorage;
use crate::{CpuStorage, CpuStorageRef, DType, Layout, Result};

/// The dtypes whose elements are one Rust type on both sides.
macro_rules! shared {
    ($($name:ident),*) => {
        pub(super) fn dtype(dtype: DType) -> Result<Ours> {
            match dtype {
                $(DType::$name => Ok(Ours::$name),)*
                DType::F8E4M3 => Ok(Ours::F8E4M3),
                other => Err(unsupported(format!("the dtype {other:?}"))),
            }
        }

        pub(super) fn candle_dtype(dtype: Ours) -> DType {
            match dtype {
                $(Ours::$name => DType::$name,)*
                // `dtype` gives no other.
                _ => DType::F8E4M3,
            }
        }

        pub(super) fn upload(device: &Device, values: &CpuStorage) -> Result<Tensor> {
            upload_slice(device, match values {
                $(CpuStorage::$name(values) => CpuStorageRef::$name(values),)*
                CpuStorage::F8E4M3(values) => CpuStorageRef::F8E4M3(values),
                other => return Err(unsupported(format!("the dtype {:?}", other.dtype()))),
            })
        }

        pub(super) fn upload_slice(device: &Device, values: CpuStorageRef) -> Result<Tensor> {
            match values {
                $(CpuStorageRef::$name(values) => Ok(Tensor::from_slice(device, values, &[values.len()])?),)*
                CpuStorageRef::F8E4M3(values) => {
                    let bytes: Vec<u8> = values.iter().map(F8E4M3::to_bits).collect();
                    Ok(Tensor::from_bytes(device, Ours::F8E4M3, &bytes, &[bytes.len()])?)
                }
                _ => Err(unsupported("dtypes of under 8 bits, or F8E8M0")),
            }
        }

        pub(super) fn download(tensor: &Tensor) -> Result<CpuStorage> {
            Ok(match tensor.dtype() {
                $(Ours::$name => CpuStorage::$name(tensor.to_vec()?),)*
                _ => CpuStorage::F8E4M3(tensor.to_bytes()?.into_iter().map(F8E4M3::from_bits).collect()),
            })
        }

        pub(super) fn scalar(value: crate::scalar::Scalar) -> compute_dispatch::Scalar {
            match value {
                $(crate::scalar::Scalar::$name(value) => value.into(),)*
                crate::scalar::Scalar::F8E4M3(value) => value.to_f64().into(),
            }
        }
    };
}
shared!(U8, U32, I16, I32, I64, F16, BF16, F32, F64);

/// Elements of the buffer of `whole`.
pub(super) fn view(whole: &Tensor, layout: &Layout) -> Result<Tensor> {
    strided(
        whole,
        whole.dtype(),
        layout.start_offset(),
        layout.dims(),
        layout.stride(),
    )
}

pub(super) fn strided(
    whole: &Tensor,
    dtype: Ours,
    offset: usize,
    shape: &[usize],
    strides: &[usize],
) -> Result<Tensor> {
    let strides: Vec<isize> = strides.iter().map(|&stride| stride as isize).collect();
    let layout = compute_dispatch::Layout::new(offset, shape, &strides)?;
    Ok(Tensor::from_buffer(whole.buffer().clone(), dtype, layout)?)
}
