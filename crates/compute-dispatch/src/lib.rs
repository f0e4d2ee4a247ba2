//! Tensors and transformer ops on the CPU, AMD GPUs and NVIDIA GPUs.

mod devices;
mod ops;
mod tensor;

pub use compute_core::op::{Activation, GeluForm, Precision};
pub use compute_core::{
    Buffer, DType, Device, DeviceInfo, DeviceKind, Element, Error, F8E4M3, GpuInfo, Graph, Layout,
    MAX_ELEMENTS, MAX_RANK, MemoryStats, Result, Scalar, bf16, f16,
};
pub use devices::{device, devices};
pub use ops::{AddNorm, MatmulOptions, NormOptions, SoftmaxOptions};
pub use tensor::Tensor;
