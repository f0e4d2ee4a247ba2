//! `amd_comgr/amd_comgr.h`.

use std::ffi::c_char;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct amd_comgr_metadata_node_t {
    handle: u64,
}

constants! {
    AMD_COMGR_STATUS_SUCCESS: i32 = 0;
    AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT: i32 = 2;
}

functions! {
    ComgrFunctions {
        fn amd_comgr_status_string(status: i32, name: *mut *const c_char) -> i32;
        fn amd_comgr_get_isa_count(count: *mut usize) -> i32;
        fn amd_comgr_get_isa_name(index: usize, name: *mut *const c_char) -> i32;
        fn amd_comgr_get_isa_metadata(
            name: *const c_char, metadata: *mut amd_comgr_metadata_node_t,
        ) -> i32;
        fn amd_comgr_destroy_metadata(metadata: amd_comgr_metadata_node_t) -> i32;
    }
}
