use compute_core::Result;
use compute_gpu::blas::Blas;
use compute_gpu::driver::{DevicePtr, Handle};

/// # Safety
/// That of `Driver::open_blas`.
pub(crate) unsafe fn open(_: Handle, _: DevicePtr, _: usize) -> Result<Box<dyn Blas>> {
    Err(crate::library::unavailable(
        "this build has no cuBLAS binding",
        "our own kernel runs",
    ))
}
