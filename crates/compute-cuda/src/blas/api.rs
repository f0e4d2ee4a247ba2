//! The part of cuBLASLt's C interface that we use. It is the same from version 11 to 13.

use std::ffi::{c_int, c_void};

use compute_core::{DType, Error, Result};
use compute_gpu::driver::DevicePtr;
use once_cell::sync::OnceCell;

use crate::api::Cuda;
use crate::library::{self, symbols, unavailable};

pub(super) type Object = *mut c_void;
type Status = c_int;
pub(super) type SetAttribute = unsafe extern "C" fn(Object, c_int, *const c_void, usize) -> Status;
pub(super) type Destroy = unsafe extern "C" fn(Object) -> Status;

pub(super) const COMPUTE_32F: c_int = 68;
pub(super) const COMPUTE_32F_PEDANTIC: c_int = 69;
pub(super) const COMPUTE_64F_PEDANTIC: c_int = 71;
pub(super) const COMPUTE_32F_FAST_TF32: c_int = 77;

pub(super) const OPERATION_TRANSPOSE_A: c_int = 3;
pub(super) const OPERATION_TRANSPOSE_B: c_int = 4;
pub(super) const OPERATION_EPILOGUE: c_int = 7;
pub(super) const OPERATION_BIAS_POINTER: c_int = 8;

pub(super) const LAYOUT_BATCH_COUNT: c_int = 5;
pub(super) const LAYOUT_BATCH_STRIDE: c_int = 6;

pub(super) const PREFERENCE_WORKSPACE: c_int = 1;
pub(super) const PREFERENCE_REDUCTIONS: c_int = 3;
/// For A, B, C and D.
pub(super) const PREFERENCE_ALIGNMENTS: [c_int; 4] = [5, 6, 7, 8];

pub(super) const EPILOGUE_NONE: u32 = 1;
pub(super) const EPILOGUE_RELU: u32 = 2;
pub(super) const EPILOGUE_BIAS: u32 = 4;
pub(super) const EPILOGUE_GELU: u32 = 32;

pub(super) const REDUCTION_IN_PLACE: u32 = 1;
pub(super) const REDUCTION_IN_COMPUTE_TYPE: u32 = 2;

/// The `cudaDataType` of a float dtype.
pub(super) fn data_type(dtype: DType) -> c_int {
    match dtype {
        DType::F64 => 1,
        DType::F16 => 2,
        DType::BF16 => 14,
        _ => 0,
    }
}

/// `cublasLtMatmulHeuristicResult_t`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Heuristic {
    pub(super) algorithm: [u64; 8],
    workspace_size: usize,
    pub(super) status: Status,
    waves: f32,
    reserved: [c_int; 4],
}

symbols!(Api {
    cublasLtGetVersion() -> usize;
    cublasLtCreate(*mut Object) -> Status;
    cublasLtDestroy(Object) -> Status;
    cublasLtMatmulDescCreate(*mut Object, c_int, c_int) -> Status;
    cublasLtMatmulDescSetAttribute(Object, c_int, *const c_void, usize) -> Status;
    cublasLtMatmulDescDestroy(Object) -> Status;
    cublasLtMatrixLayoutCreate(*mut Object, c_int, u64, u64, i64) -> Status;
    cublasLtMatrixLayoutSetAttribute(Object, c_int, *const c_void, usize) -> Status;
    cublasLtMatrixLayoutDestroy(Object) -> Status;
    cublasLtMatmulPreferenceCreate(*mut Object) -> Status;
    cublasLtMatmulPreferenceSetAttribute(Object, c_int, *const c_void, usize) -> Status;
    cublasLtMatmulPreferenceDestroy(Object) -> Status;
    cublasLtMatmulAlgoGetHeuristic(
        Object, Object, Object, Object, Object, Object, Object, c_int, *mut Heuristic, *mut c_int
    ) -> Status;
    cublasLtMatmul(
        Object, Object,
        *const c_void, DevicePtr, Object, DevicePtr, Object,
        *const c_void, DevicePtr, Object, DevicePtr, Object,
        *const [u64; 8], DevicePtr, usize, usize
    ) -> Status;
});

impl Api {
    /// The newest library whose major version is at most the driver's. It is loaded once.
    pub(super) fn get() -> Result<&'static Self> {
        static API: OnceCell<Api> = OnceCell::new();
        API.get_or_try_init(|| {
            let name = |major| {
                if cfg!(windows) {
                    format!("cublasLt64_{major}.dll")
                } else {
                    format!("libcublasLt.so.{major}")
                }
            };
            let names: Vec<String> = (11..=Cuda::get()?.version.0.min(13))
                .rev()
                .map(name)
                .collect();
            library::load(&names)
                .and_then(|library| Self::resolve(&library))
                .map_err(|reason| unavailable(reason, "install cuBLAS 11 to 13"))
        })
    }
}

pub(super) fn check(call: &'static str, code: Status) -> Result<()> {
    let name = match code {
        0 => return Ok(()),
        1 => "NOT_INITIALIZED",
        3 => "ALLOC_FAILED",
        7 => "INVALID_VALUE",
        8 => "ARCH_MISMATCH",
        11 => "MAPPING_ERROR",
        13 => "EXECUTION_FAILED",
        14 => "INTERNAL_ERROR",
        15 => "NOT_SUPPORTED",
        _ => "UNKNOWN",
    };
    Err(Error::Vendor {
        call,
        status: format!("CUBLAS_STATUS_{name}"),
        code,
    })
}
