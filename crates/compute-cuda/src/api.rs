//! The part of `cuda.h` that we use, under the names that the driver exports.

use std::ffi::{c_char, c_void};
use std::path::PathBuf;

use compute_core::{Error, Result};
use once_cell::sync::OnceCell;

use crate::library::{self, symbols, unavailable};

/// A context, stream, event, module, function or graph.
pub(crate) type Object = *mut c_void;

symbols!(Functions {
    cuInit(u32) -> i32;
    cuDriverGetVersion(*mut i32) -> i32;
    cuGetErrorName(i32, *mut *const c_char) -> i32;

    cuDeviceGetCount(*mut i32) -> i32;
    cuDeviceGet(*mut i32, i32) -> i32;
    cuDeviceGetName(*mut c_char, i32, i32) -> i32;
    cuDeviceGetAttribute(*mut i32, i32, i32) -> i32;
    cuDeviceTotalMem_v2(*mut usize, i32) -> i32;
    cuDevicePrimaryCtxRetain(*mut Object, i32) -> i32;
    cuDevicePrimaryCtxRelease_v2(i32) -> i32;
    cuCtxGetCurrent(*mut Object) -> i32;
    cuCtxSetCurrent(Object) -> i32;

    cuMemAlloc_v2(*mut u64, usize) -> i32;
    cuMemFree_v2(u64) -> i32;
    cuMemGetInfo_v2(*mut usize, *mut usize) -> i32;
    cuMemHostAlloc(*mut *mut c_void, usize, u32) -> i32;
    cuMemHostGetDevicePointer_v2(*mut u64, *mut c_void, u32) -> i32;
    cuMemFreeHost(*mut c_void) -> i32;
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Object) -> i32;
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Object) -> i32;
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Object) -> i32;
    cuMemsetD8Async(u64, u8, usize, Object) -> i32;

    cuStreamCreate(*mut Object, u32) -> i32;
    cuStreamDestroy_v2(Object) -> i32;
    cuStreamSynchronize(Object) -> i32;
    cuEventCreate(*mut Object, u32) -> i32;
    cuEventDestroy_v2(Object) -> i32;
    cuEventRecord(Object, Object) -> i32;
    cuEventSynchronize(Object) -> i32;
    cuEventElapsedTime(*mut f32, Object, Object) -> i32;

    cuModuleLoadData(*mut Object, *const c_void) -> i32;
    cuModuleUnload(Object) -> i32;
    cuModuleGetFunction(*mut Object, Object, *const c_char) -> i32;
    cuFuncGetAttribute(*mut i32, i32, Object) -> i32;
    cuFuncSetAttribute(Object, i32, i32) -> i32;
    cuLaunchKernel(
        Object, u32, u32, u32, u32, u32, u32, u32, Object, *mut *mut c_void, *mut *mut c_void
    ) -> i32;

    cuStreamBeginCapture_v2(Object, i32) -> i32;
    cuStreamEndCapture(Object, *mut Object) -> i32;
    cuGraphInstantiateWithFlags(*mut Object, Object, u64) -> i32;
    cuGraphLaunch(Object, Object) -> i32;
    cuGraphExecDestroy(Object) -> i32;
    cuGraphDestroy(Object) -> i32;
});

pub(crate) const CUDA_ERROR_OUT_OF_MEMORY: i32 = 2;
pub(crate) const CUDA_ERROR_STUB_LIBRARY: i32 = 34;
pub(crate) const CUDA_ERROR_NO_DEVICE: i32 = 100;
pub(crate) const CUDA_ERROR_NOT_FOUND: i32 = 500;
pub(crate) const CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: i32 = 803;

pub(crate) const CU_STREAM_NON_BLOCKING: u32 = 1;
pub(crate) const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL: i32 = 1;
pub(crate) const CU_EVENT_DISABLE_TIMING: u32 = 2;
pub(crate) const CU_MEMHOSTALLOC_DEVICEMAP: u32 = 2;
pub(crate) const CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: i32 = 1;
pub(crate) const CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: i32 = 8;

/// The values of `CUdevice_attribute`, less their prefix.
pub(crate) mod attribute {
    pub(crate) const MAX_THREADS_PER_BLOCK: i32 = 1;
    pub(crate) const MAX_GRID_DIM_X: i32 = 5;
    pub(crate) const MAX_GRID_DIM_Y: i32 = 6;
    pub(crate) const MAX_GRID_DIM_Z: i32 = 7;
    pub(crate) const WARP_SIZE: i32 = 10;
    pub(crate) const MULTIPROCESSOR_COUNT: i32 = 16;
    pub(crate) const INTEGRATED: i32 = 18;
    pub(crate) const PCI_BUS_ID: i32 = 33;
    pub(crate) const PCI_DEVICE_ID: i32 = 34;
    pub(crate) const PCI_DOMAIN_ID: i32 = 50;
    pub(crate) const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
    pub(crate) const COMPUTE_CAPABILITY_MINOR: i32 = 76;
    pub(crate) const MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: i32 = 97;
}

/// Whether a status leaves the context unusable: an uncorrectable memory or link error, or a fault
/// or timeout in a kernel.
pub(crate) fn is_sticky(code: i32) -> bool {
    matches!(
        code,
        214 | 220 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 721
    )
}

/// Calls a function of a library's `functions`, and gives its status to the library's `check`.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $library.check(stringify!($name), ($library.functions.$name)($($argument),*))
    };
}
pub(crate) use call;

/// The loaded driver.
pub(crate) struct Cuda {
    pub(crate) functions: Functions,
    /// Older drivers lack it.
    pub(crate) extended_launch: Option<crate::early::Launch>,
    pub(crate) path: PathBuf,
    /// The newest CUDA that it runs, as major and minor.
    pub(crate) version: (i32, i32),
}

impl Cuda {
    pub(crate) fn get() -> Result<&'static Self> {
        static CUDA: OnceCell<Cuda> = OnceCell::new();
        CUDA.get_or_try_init(|| {
            let name = if cfg!(windows) {
                "nvcuda.dll"
            } else {
                "libcuda.so.1"
            };
            let missing = |reason| unavailable(reason, "install NVIDIA's driver, 470 or later");
            let library = library::load(&[name]).map_err(missing)?;
            let functions = Functions::resolve(&library).map_err(missing)?;
            let mut version = 0;
            // SAFETY: it writes one integer. A stub library leaves 0, and is found out by `cuInit`.
            unsafe { (functions.cuDriverGetVersion)(&mut version) };
            let version = (version / 1000, version % 1000 / 10);
            Ok(Self {
                functions,
                // SAFETY: the type is that of NVIDIA's header.
                extended_launch: unsafe { library.symbol("cuLaunchKernelEx") }.ok(),
                path: library.path,
                version,
            })
        })
    }

    #[inline]
    pub(crate) fn check(&self, call: &'static str, code: i32) -> Result<()> {
        if code == 0 {
            Ok(())
        } else {
            Err(self.error(call, code))
        }
    }

    #[cold]
    fn error(&self, call: &'static str, code: i32) -> Error {
        let mut name = std::ptr::null();
        // SAFETY: it gives a static string, or null for a status that it does not know.
        unsafe {
            (self.functions.cuGetErrorName)(code, &mut name);
            library::failure(call, code, name)
        }
    }
}
