//! Backend traits, validated ops, strided layouts and typed errors.
//!
//! A computation is an [`Op`]: plain data, checked when it is built. A [`Device`] checks the op
//! against its [`Buffer`]s and hands it to a [`Backend`] as a [`Call`]. Everything that can be
//! wrong with an input is found here, so every backend refuses it with the same [`Error`].
//!
//! Programs usually depend on `compute-dispatch`, which adds tensors and the choice of a device.
//! This crate is what a backend is written against.
//!
//! ```
//! use compute_core::op::{GeluForm, Unary, UnaryFunction};
//! use compute_core::{DType, Device, Op, Result, TensorSpec};
//!
//! fn gelu(device: &Device, values: &[f32]) -> Result<Vec<f32>> {
//!     let spec = TensorSpec::contiguous(DType::F32, &[values.len()])?;
//!     let op = Op::from(Unary::new(UnaryFunction::Gelu(GeluForm::Erf), spec, spec)?);
//!     let outputs = device.run_new(&op, &[&device.upload(values)?])?;
//!     outputs[0].to_vec()
//! }
//! ```
#![forbid(unsafe_code)]

mod backend;
mod bad_index;
mod caller;
mod device;
mod dtype;
mod error;
mod f8;
mod index_error;
mod info;
mod layout;
pub mod op;
mod scalar;

pub use backend::{Backend, Call, Replay, Steps, Storage};
pub use bad_index::BadIndex;
#[doc(hidden)]
pub use caller::Caller;
pub use device::{Buffer, Device, Graph};
#[doc(hidden)]
pub use device::{Overlap, Use};
pub use dtype::{DType, Element};
pub use error::{Error, Result};
pub use f8::F8E4M3;
pub use half::{bf16, f16};
pub use info::{DeviceInfo, DeviceKind, GpuInfo, MemoryStats};
pub use layout::{Layout, MAX_ELEMENTS, MAX_RANK, Offsets, TensorSpec, broadcast_shapes};
pub use op::Op;
pub use scalar::Scalar;
