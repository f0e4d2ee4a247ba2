//! Tensors and transformer ops on the CPU, AMD GPUs and NVIDIA GPUs, all within one accuracy
//! contract. There are two ways in.
//!
//! **Data that stays on a device** is a [`Tensor`]. Pick the device with [`device`]:
//!
//! ```
//! use compute_dispatch::{DType, GeluForm, NormOptions, Tensor};
//!
//! let device = compute_dispatch::device("auto")?;
//! let x = Tensor::normal(&device, DType::F32, &[8, 64], 0.0, 1.0)?;
//! let weight = Tensor::normal(&device, DType::F32, &[64, 32], 0.0, 0.1)?;
//! let y = x.layer_norm(NormOptions::new(1e-5))?.matmul(&weight)?.gelu(GeluForm::Erf)?;
//! assert_eq!(y.to_vec::<f32>()?.len(), 8 * 32);
//! # Ok::<(), compute_dispatch::Error>(())
//! ```
//!
//! **Data on the host** goes to [`dispatch_matmul`], [`dispatch_gelu`] or [`dispatch_layer_norm`],
//! with a [`Policy`] that says where it may run. The [`Route`] says where it did, and why:
//!
//! ```
//! use compute_dispatch::{HostView, HostViewMut, Policy, dispatch_matmul};
//!
//! let (a, b, mut c) = ([1.0f32, 2.0, 3.0, 4.0], [1.0f32, 1.0], [0.0f32; 2]);
//! let route = dispatch_matmul(HostView::new(&a, &[2, 2])?, &b, &mut c, &Policy::Auto)?;
//! assert_eq!(c, [3.0, 7.0]);
//! println!("ran on {route}");
//! # Ok::<(), compute_dispatch::Error>(())
//! ```
//!
//! # Graphs
//!
//! [`Device::record`] runs a closure once and keeps its ops, which a GPU then repeats in one launch:
//!
//! ```
//! use compute_dispatch::{DType, Tensor};
//!
//! let device = compute_dispatch::device("auto")?;
//! let x = Tensor::zeros(&device, DType::F32, &[2])?;
//! let (graph, y) = device.record(|| x.relu()?.affine(2.0, 1.0))?;
//! x.write(&[-1.0f32, 3.0])?;
//! graph.replay()?;
//! assert_eq!(y.to_vec::<f32>()?, [1.0, 7.0]);
//! # Ok::<(), compute_dispatch::Error>(())
//! ```
//!
//! # Features
//!
//! | feature | adds |
//! |---|---|
//! | `rocm` | AMD GPUs, and the `gpu` module |
//! | `cuda` | NVIDIA GPUs, and the `gpu` module |
//! | `ndarray` | ndarray 0.17's views as host data, and the `ndarray` module |
//! | `safetensors` | files of tensors, in the `safetensors` module |
//!
//! None is on by default, and none needs an SDK to build. With neither GPU feature this is a CPU
//! library, and the same calling code compiles. `ndarray` will always mean version 0.17; a later
//! one gets a feature of its own.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod devices;
mod dispatch;
#[cfg(any(feature = "rocm", feature = "cuda"))]
pub mod gpu;
mod host;
#[cfg(feature = "ndarray")]
pub mod ndarray;
mod ops;
mod routing;
#[cfg(feature = "safetensors")]
pub mod safetensors;
mod tensor;

/// What is under the tensors: ops as data, and the traits of a backend.
pub use compute_core;
pub use compute_core::op::{
    Activation, ActivationRounding, BlockFormat, GeluForm, Interpolation, Precision,
};
pub use compute_core::{
    BadIndex, Buffer, DType, Device, DeviceInfo, DeviceKind, Element, Error, F8E4M3, GpuInfo,
    Graph, Layout, MAX_ELEMENTS, MAX_RANK, MemoryStats, Result, Scalar, TensorSpec, bf16, f16,
};
pub use devices::{device, devices};
pub use dispatch::{dispatch_gelu, dispatch_layer_norm, dispatch_matmul, dispatch_matmul_with};
pub use host::{Float, HostView, HostViewMut, Weight};
pub use ops::{
    AddNorm, AttentionOptions, Generator, MatmulOptions, NormOptions, RopeOptions, SoftmaxOptions,
};
pub use ops::{ConvOptions, PerAxis, PoolOptions};
pub use ops::{
    QuantizedMatmulOptions, QuantizedTensor, SampleOptions, SortOrder, Sorted, TensorOrNumber,
};
pub use routing::{Policy, Reason, Route};
pub use tensor::{AxisIndex, Tensor};
