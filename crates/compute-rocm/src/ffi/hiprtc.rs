//! `hip/hiprtc.h`.

use std::ffi::{c_char, c_void};

constants! {
    HIPRTC_SUCCESS: i32 = 0;
    HIPRTC_ERROR_INVALID_OPTION: i32 = 5;
    HIPRTC_ERROR_COMPILATION: i32 = 6;
}

functions! {
    HiprtcFunctions {
        fn hiprtcGetErrorString(status: i32) -> *const c_char;
        fn hiprtcCreateProgram(
            program: *mut *mut c_void,
            source: *const c_char,
            name: *const c_char,
            header_count: i32,
            headers: *mut *const c_char,
            header_names: *mut *const c_char,
        ) -> i32;
        fn hiprtcDestroyProgram(program: *mut *mut c_void) -> i32;
        fn hiprtcCompileProgram(program: *mut c_void, count: i32, options: *mut *const c_char) -> i32;
        fn hiprtcGetProgramLogSize(program: *mut c_void, size: *mut usize) -> i32;
        fn hiprtcGetProgramLog(program: *mut c_void, log: *mut c_char) -> i32;
        fn hiprtcGetCodeSize(program: *mut c_void, size: *mut usize) -> i32;
        fn hiprtcGetCode(program: *mut c_void, code: *mut c_char) -> i32;
    }
}
