//! AMD cards, and NVIDIA's with no SDK, in the place of candle's CUDA backend.
//!
//! `compute-candle add` wrote this folder. Each op is one or a few ops of `compute-dispatch`.

mod attention;
mod convert;
mod device;
mod elementwise;
#[doc(hidden)]
pub mod fused;
mod indexing;
mod planes;
pub(crate) mod quantized;
mod storage;

use std::sync::atomic::{AtomicBool, Ordering};

pub use attention::{attention, AttentionOptions};
/// The library under this backend.
pub use compute_dispatch;
pub(crate) use device::is_available;
pub use device::{CudaDevice, DeviceId};
pub use storage::CudaStorage;

static ALLOWS_TF32: AtomicBool = AtomicBool::new(false);

/// Whether an f32 matmul may round its factors to TF32. By default it may not.
pub fn gemm_reduced_precision_f32() -> bool {
    ALLOWS_TF32.load(Ordering::Relaxed)
}

/// Sets [`gemm_reduced_precision_f32`].
pub fn set_gemm_reduced_precision_f32(allowed: bool) {
    ALLOWS_TF32.store(allowed, Ordering::Relaxed);
}

/// False: 16-bit products are always summed in f32.
pub fn gemm_reduced_precision_f16() -> bool {
    false
}

/// It gives a leave that this backend never uses.
pub fn set_gemm_reduced_precision_f16(_: bool) {}

pub use {
    gemm_reduced_precision_f16 as gemm_reduced_precision_bf16,
    set_gemm_reduced_precision_f16 as set_gemm_reduced_precision_bf16,
};

impl From<compute_dispatch::Error> for crate::Error {
    fn from(error: compute_dispatch::Error) -> Self {
        Self::Cuda(Box::new(error)).bt()
    }
}

/// The error for what candle has and this backend lacks.
fn unsupported(what: impl std::fmt::Display) -> crate::Error {
    crate::Error::Msg(format!("the compute backend does not support {what}")).bt()
}
