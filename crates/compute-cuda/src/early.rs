//! Launches that may start before the kernel ahead of them has ended, which CUDA calls programmatic
//! dependent launch.

use std::ffi::c_void;
use std::ptr;

use compute_core::Result;
use compute_gpu::abilities::Abilities;
use compute_gpu::driver::Geometry;

use crate::api::{Cuda, Object};

const CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: i32 = 6;

/// `CUlaunchAttribute`.
#[repr(C)]
pub(crate) struct Attribute {
    id: i32,
    value: [u64; 8],
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct Configuration {
    grid: [u32; 3],
    block: [u32; 3],
    shared_memory: u32,
    stream: Object,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `cuLaunchKernelEx`.
pub(crate) type Launch =
    unsafe extern "C" fn(*const Configuration, Object, *mut *mut c_void, *mut *mut c_void) -> i32;

#[derive(Clone, Copy)]
pub(crate) struct EarlyLauncher {
    cuda: &'static Cuda,
    launch: Launch,
}

impl EarlyLauncher {
    /// Graphs can hold such launches from CUDA 12.3.
    pub(crate) fn new(cuda: &'static Cuda, abilities: &Abilities) -> Option<Self> {
        let launch = cuda.extended_launch?;
        (abilities.starts_early && cuda.version >= (12, 3)).then_some(Self { cuda, launch })
    }

    /// # Safety
    /// As for `Driver::launch`.
    pub(crate) unsafe fn launch(
        self,
        function: Object,
        geometry: &Geometry,
        arguments: *mut *mut c_void,
        stream: Object,
    ) -> Result<()> {
        let allowed = Attribute {
            id: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            value: [1, 0, 0, 0, 0, 0, 0, 0],
        };
        let configuration = Configuration {
            grid: geometry.grid,
            block: geometry.block,
            shared_memory: geometry.shared_memory,
            stream,
            attributes: &allowed,
            attribute_count: 1,
        };
        // SAFETY: the configuration is read before the call returns; the rest is the caller's.
        let status = unsafe { (self.launch)(&configuration, function, arguments, ptr::null_mut()) };
        self.cuda.check("cuLaunchKernelEx", status)
    }
}
