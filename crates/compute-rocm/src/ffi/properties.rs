//! `hipDeviceProp_t`, the only source of a card's architecture. ROCm 6 gave it a new layout and a
//! new function; the function without a suffix keeps the old layout.

use std::ffi::c_void;

/// Where `hipDeviceProp_t` keeps the two strings that are read from it.
#[derive(Clone, Copy)]
pub(crate) struct PropertiesLayout {
    pub(crate) size: usize,
    pub(crate) name: usize,
    pub(crate) gcnArchName: usize,
}

pub(crate) const BEFORE_ROCM_6: PropertiesLayout = PropertiesLayout {
    size: 792,
    name: 0,
    gcnArchName: 396,
};
pub(crate) const SINCE_ROCM_6: PropertiesLayout = PropertiesLayout {
    size: 1472,
    name: 0,
    gcnArchName: 1160,
};
/// The length of each string's array.
pub(crate) const STRING_SIZE: usize = 256;

functions! {
    OldProperties {
        fn hipGetDeviceProperties(properties: *mut c_void, device: i32) -> i32;
    }
}

functions! {
    NewProperties {
        fn hipGetDevicePropertiesR0600(properties: *mut c_void, device: i32) -> i32;
    }
}
