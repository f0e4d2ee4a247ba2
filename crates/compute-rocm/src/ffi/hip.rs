//! `hip/hip_runtime_api.h`.

use std::ffi::{c_char, c_void};

constants! {
    hipSuccess: i32 = 0;
    hipErrorInvalidValue: i32 = 1;
    hipErrorOutOfMemory: i32 = 2;
    hipErrorInvalidConfiguration: i32 = 9;
    hipErrorInvalidDeviceFunction: i32 = 98;
    hipErrorNoDevice: i32 = 100;
    hipErrorInvalidDevice: i32 = 101;
    hipErrorNoBinaryForGpu: i32 = 209;
    hipErrorECCNotCorrectable: i32 = 214;
    hipErrorNotFound: i32 = 500;
    hipErrorIllegalAddress: i32 = 700;
    hipErrorLaunchOutOfResources: i32 = 701;
    hipErrorLaunchTimeOut: i32 = 702;
    hipErrorContextIsDestroyed: i32 = 709;
    hipErrorAssert: i32 = 710;
    hipErrorLaunchFailure: i32 = 719;

    hipDeviceAttributeIntegrated: i32 = 16;
    hipDeviceAttributeMaxGridDimX: i32 = 29;
    hipDeviceAttributeMaxGridDimY: i32 = 30;
    hipDeviceAttributeMaxGridDimZ: i32 = 31;
    hipDeviceAttributeMaxThreadsPerBlock: i32 = 56;
    hipDeviceAttributeMultiprocessorCount: i32 = 63;
    hipDeviceAttributePciBusId: i32 = 67;
    hipDeviceAttributePciDeviceId: i32 = 68;
    hipDeviceAttributePciDomainID: i32 = 69;
    hipDeviceAttributeMaxSharedMemoryPerBlock: i32 = 74;
    hipDeviceAttributeWarpSize: i32 = 87;

    HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: i32 = 0;

    hipMemcpyHostToDevice: i32 = 1;
    hipMemcpyDeviceToHost: i32 = 2;
    hipMemcpyDeviceToDevice: i32 = 3;
    hipHostMallocMapped: u32 = 0x2;
    hipHostMallocCoherent: u32 = 0x4000_0000;
    hipStreamNonBlocking: u32 = 1;
    hipStreamCaptureModeThreadLocal: i32 = 1;
    hipEventDefault: u32 = 0;
    hipEventDisableTiming: u32 = 2;
}

functions! {
    HipFunctions {
        fn hipInit(flags: u32) -> i32;
        fn hipGetLastError() -> i32;
        fn hipGetErrorName(status: i32) -> *const c_char;
        fn hipRuntimeGetVersion(version: *mut i32) -> i32;
        fn hipDriverGetVersion(version: *mut i32) -> i32;

        fn hipGetDeviceCount(count: *mut i32) -> i32;
        fn hipGetDevice(device: *mut i32) -> i32;
        fn hipSetDevice(device: i32) -> i32;
        fn hipDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32) -> i32;
        fn hipDeviceTotalMem(bytes: *mut usize, device: i32) -> i32;

        fn hipMalloc(address: *mut *mut c_void, size: usize) -> i32;
        fn hipFree(address: *mut c_void) -> i32;
        fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> i32;
        fn hipHostMalloc(host: *mut *mut c_void, size: usize, flags: u32) -> i32;
        fn hipHostGetDevicePointer(address: *mut *mut c_void, host: *mut c_void, flags: u32) -> i32;
        fn hipHostFree(host: *mut c_void) -> i32;
        fn hipMemcpyAsync(
            to: *mut c_void, from: *const c_void, size: usize, kind: i32, stream: *mut c_void,
        ) -> i32;
        fn hipMemset(to: *mut c_void, byte: i32, size: usize) -> i32;
        fn hipMemsetAsync(to: *mut c_void, byte: i32, size: usize, stream: *mut c_void) -> i32;

        fn hipStreamCreateWithFlags(stream: *mut *mut c_void, flags: u32) -> i32;
        fn hipStreamDestroy(stream: *mut c_void) -> i32;
        fn hipStreamSynchronize(stream: *mut c_void) -> i32;

        fn hipEventCreateWithFlags(event: *mut *mut c_void, flags: u32) -> i32;
        fn hipEventDestroy(event: *mut c_void) -> i32;
        fn hipEventRecord(event: *mut c_void, stream: *mut c_void) -> i32;
        fn hipEventSynchronize(event: *mut c_void) -> i32;
        fn hipEventElapsedTime(milliseconds: *mut f32, start: *mut c_void, end: *mut c_void) -> i32;

        fn hipModuleLoadData(module: *mut *mut c_void, image: *const c_void) -> i32;
        fn hipModuleUnload(module: *mut c_void) -> i32;
        fn hipModuleGetFunction(
            function: *mut *mut c_void, module: *mut c_void, name: *const c_char,
        ) -> i32;
        fn hipFuncGetAttribute(value: *mut i32, attribute: i32, function: *mut c_void) -> i32;
        fn hipModuleLaunchKernel(
            function: *mut c_void,
            grid_x: u32, grid_y: u32, grid_z: u32,
            block_x: u32, block_y: u32, block_z: u32,
            shared_memory: u32,
            stream: *mut c_void,
            arguments: *mut *mut c_void,
            extra: *mut *mut c_void,
        ) -> i32;

        fn hipStreamBeginCapture(stream: *mut c_void, mode: i32) -> i32;
        fn hipStreamEndCapture(stream: *mut c_void, graph: *mut *mut c_void) -> i32;
        fn hipGraphInstantiate(
            executable: *mut *mut c_void,
            graph: *mut c_void,
            failed_node: *mut *mut c_void,
            log: *mut c_char,
            log_size: usize,
        ) -> i32;
        fn hipGraphDestroy(graph: *mut c_void) -> i32;
        fn hipGraphLaunch(executable: *mut c_void, stream: *mut c_void) -> i32;
        fn hipGraphExecDestroy(executable: *mut c_void) -> i32;
    }
}
