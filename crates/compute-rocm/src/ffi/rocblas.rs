//! `rocblas/rocblas.h`.

use std::ffi::{c_char, c_void};

constants! {
    rocblas_status_success: i32 = 0;
    rocblas_operation_none: i32 = 111;
    rocblas_operation_transpose: i32 = 112;
    rocblas_datatype_f16_r: i32 = 150;
    rocblas_datatype_f32_r: i32 = 151;
    rocblas_datatype_f64_r: i32 = 152;
    rocblas_datatype_bf16_r: i32 = 168;
    rocblas_atomics_not_allowed: i32 = 0;
    rocblas_gemm_algo_standard: i32 = 0;
    rocblas_gemm_flags_none: u32 = 0;
}

functions! {
    RocblasFunctions {
        fn rocblas_status_to_string(status: i32) -> *const c_char;
        fn rocblas_get_version_string(version: *mut c_char, size: usize) -> i32;
        fn rocblas_create_handle(handle: *mut *mut c_void) -> i32;
        fn rocblas_destroy_handle(handle: *mut c_void) -> i32;
        fn rocblas_set_stream(handle: *mut c_void, stream: *mut c_void) -> i32;
        fn rocblas_set_atomics_mode(handle: *mut c_void, mode: i32) -> i32;
        fn rocblas_set_workspace(handle: *mut c_void, workspace: *mut c_void, size: usize) -> i32;
        fn rocblas_gemm_strided_batched_ex(
            handle: *mut c_void,
            a_operation: i32, b_operation: i32,
            m: i32, n: i32, k: i32,
            alpha: *const c_void,
            a: *const c_void, a_type: i32, lda: i32, a_stride: i64,
            b: *const c_void, b_type: i32, ldb: i32, b_stride: i64,
            beta: *const c_void,
            c: *const c_void, c_type: i32, ldc: i32, c_stride: i64,
            d: *mut c_void, d_type: i32, ldd: i32, d_stride: i64,
            batch_count: i32,
            compute_type: i32,
            algorithm: i32, solution: i32, flags: u32,
        ) -> i32;
    }
}
