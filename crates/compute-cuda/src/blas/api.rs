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

const OLDEST_RELEASE: i32 = 11;
const NEWEST_RELEASE: i32 = 13;

/// The newest major release that the driver can run and that has kernels for the card. CUDA 13's
/// libraries have none for those before Turing.
fn newest_release(driver_major: i32, architecture: &str) -> i32 {
    let capability = architecture.strip_prefix("sm_").map(str::parse::<u32>);
    let before_turing = matches!(capability, Some(Ok(..75)));
    driver_major.min(if before_turing { 12 } else { NEWEST_RELEASE })
}

impl Api {
    /// The newest library that suits the card. It is loaded once.
    pub(super) fn get(architecture: &str) -> Result<&'static Self> {
        static UP_TO: [OnceCell<Api>; NEWEST_RELEASE as usize + 1] = [const { OnceCell::new() }; _];
        let newest = newest_release(Cuda::get()?.version.0, architecture);
        UP_TO[newest as usize].get_or_try_init(|| {
            let name = |major| {
                if cfg!(windows) {
                    format!("cublasLt64_{major}.dll")
                } else {
                    format!("libcublasLt.so.{major}")
                }
            };
            let names: Vec<String> = (OLDEST_RELEASE..=newest).rev().map(name).collect();
            let remedy = format!("install cuBLAS {OLDEST_RELEASE} to {newest}");
            library::load(&names)
                .and_then(|library| Self::resolve(&library))
                .map_err(|reason| unavailable(reason, &remedy))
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

#[cfg(test)]
mod tests {
    use super::newest_release;

    #[test]
    fn trap_cublaslt_13_dropped_pascal_and_volta() {
        let releases = ["sm_61", "sm_70", "sm_75", "sm_120"].map(|card| newest_release(13, card));
        assert_eq!(releases, [12, 12, 13, 13]);
        assert_eq!(newest_release(11, "sm_61"), 11);
        assert_eq!(newest_release(14, "sm_90"), 13);
    }
}
