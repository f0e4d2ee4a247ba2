//! One open device, as the shared runtime sees it.
#![expect(non_upper_case_globals, reason = "HIP's statuses keep their C names")]

use std::collections::HashMap;
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Mutex, MutexGuard, PoisonError};

use compute_core::{DeviceInfo, Error, Result};
use compute_gpu::blas::Blas;
use compute_gpu::driver::{Compiler, DevicePtr, Driver, Geometry, Handle};

use crate::blas::Rocblas;
use crate::compiler::Hiprtc;
use crate::ffi::hip::*;
use crate::hip::{Hip, call, device_pointer, pointer};
use crate::installation::Installation;

/// After these, a kernel has faulted or the card has, and no later result can be trusted.
const FATAL_ERRORS: [i32; 6] = [
    hipErrorECCNotCorrectable,
    hipErrorIllegalAddress,
    hipErrorLaunchTimeOut,
    hipErrorContextIsDestroyed,
    hipErrorAssert,
    hipErrorLaunchFailure,
];

pub(crate) struct HipDriver {
    installation: &'static Installation,
    hip: &'static Hip,
    ordinal: i32,
    info: DeviceInfo,
    compiler: Hiprtc,
    /// The image of each loaded module, which HIP goes on pointing at.
    images: Mutex<HashMap<usize, Box<[u8]>>>,
}

/// Runs a call that writes a pointer through its argument, and gives that pointer.
fn created(create: impl FnOnce(&mut *mut c_void) -> Result<()>) -> Result<Handle> {
    let mut pointer = ptr::null_mut();
    create(&mut pointer)?;
    Ok(Handle(pointer.expose_provenance()))
}

impl HipDriver {
    pub(crate) fn open(installation: &'static Installation, ordinal: i32) -> Result<Self> {
        let hip = &installation.hip;
        let info = hip.describe(ordinal)?;
        let (architecture, wave_size) = info
            .gpu
            .as_ref()
            .map_or(("", 0), |gpu| (&gpu.architecture, gpu.wave_size));
        let compiler = Hiprtc::new(installation, architecture).map_err(|error| match error {
            Error::Unavailable { reason, remedy, .. } => Error::Unavailable {
                device: info.id.clone(),
                reason,
                remedy,
            },
            error => error,
        })?;
        if compiler.wave_size() != wave_size {
            return Err(Error::Unavailable {
                reason: format!(
                    "it has {wave_size} lanes a wave, but code for {architecture} has {}",
                    compiler.wave_size()
                ),
                remedy: "unset HSA_OVERRIDE_GFX_VERSION, or name a card of the same generation"
                    .into(),
                device: info.id,
            });
        }
        Ok(Self {
            installation,
            hip,
            ordinal,
            info,
            compiler,
            images: Mutex::default(),
        })
    }

    fn images(&self) -> MutexGuard<'_, HashMap<usize, Box<[u8]>>> {
        self.images.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn allocated(&self, size: usize, allocation: Result<Handle>) -> Result<Handle> {
        match allocation {
            Ok(Handle(0))
            | Err(Error::Vendor {
                code: hipErrorOutOfMemory,
                ..
            }) => Err(Error::OutOfMemory {
                device: self.info.id.clone(),
                requested: size,
            }),
            other => other,
        }
    }
}

// Where a comment below says "the contract", it means that of `Driver`: the device is bound,
// handles are alive, and memory is valid until the stream has passed it.
// SAFETY: each method makes the call of HIP that has its meaning, and checks the status.
unsafe impl Driver for HipDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn compiler(&self) -> &dyn Compiler {
        &self.compiler
    }

    fn is_fatal(&self, code: i32) -> bool {
        FATAL_ERRORS.contains(&code)
    }

    fn graph_fault(&self) -> Option<String> {
        self.hip.graph_fault()
    }

    fn bind(&self) -> Result<Option<Handle>> {
        let mut previous = 0;
        // SAFETY: it writes one integer.
        unsafe { call!(self.hip, hipGetDevice(&mut previous)) }?;
        if previous == self.ordinal {
            return Ok(None);
        }
        // SAFETY: HIP checks the ordinal.
        unsafe { call!(self.hip, hipSetDevice(self.ordinal)) }?;
        Ok(Some(Handle(previous as usize)))
    }

    unsafe fn restore(&self, previous: Handle) -> Result<()> {
        // SAFETY: HIP checks the ordinal.
        unsafe { call!(self.hip, hipSetDevice(previous.0 as i32)) }
    }

    fn alloc(&self, size: usize) -> Result<DevicePtr> {
        // SAFETY: it writes one pointer.
        let address = created(|out| unsafe { call!(self.hip, hipMalloc(out, size)) });
        Ok(self.allocated(size, address)?.0 as DevicePtr)
    }

    unsafe fn free(&self, address: DevicePtr) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipFree(device_pointer(address))) }
    }

    fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { call!(self.hip, hipMemGetInfo(&mut free, &mut total)) }?;
        Ok(free)
    }

    fn alloc_pinned(&self, size: usize) -> Result<(NonNull<u8>, DevicePtr)> {
        let flags = hipHostMallocMapped | hipHostMallocCoherent;
        // SAFETY: each call writes one pointer. `allocated` refuses a null one, and the memory is
        // freed only if it is not handed out.
        unsafe {
            let host = created(|out| call!(self.hip, hipHostMalloc(out, size, flags)));
            let host = pointer(self.allocated(size, host)?);
            let address = created(|out| call!(self.hip, hipHostGetDevicePointer(out, host, 0)))
                .inspect_err(|_| drop(call!(self.hip, hipHostFree(host))))?;
            Ok((NonNull::new_unchecked(host.cast()), address.0 as DevicePtr))
        }
    }

    unsafe fn free_pinned(&self, host: NonNull<u8>) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipHostFree(host.as_ptr().cast())) }
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: it writes one handle.
        created(|out| unsafe {
            call!(
                self.hip,
                hipStreamCreateWithFlags(out, hipStreamNonBlocking)
            )
        })
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipStreamDestroy(pointer(stream))) }
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipStreamSynchronize(pointer(stream))) }
    }

    unsafe fn upload(
        &self,
        to: DevicePtr,
        from: *const u8,
        size: usize,
        stream: Handle,
    ) -> Result<()> {
        let (to, from, kind) = (device_pointer(to), from.cast(), hipMemcpyHostToDevice);
        // SAFETY: the contract.
        unsafe {
            call!(
                self.hip,
                hipMemcpyAsync(to, from, size, kind, pointer(stream))
            )
        }
    }

    unsafe fn download(
        &self,
        to: *mut u8,
        from: DevicePtr,
        size: usize,
        stream: Handle,
    ) -> Result<()> {
        let (to, from, kind) = (to.cast(), device_pointer(from), hipMemcpyDeviceToHost);
        // SAFETY: the contract.
        unsafe {
            call!(
                self.hip,
                hipMemcpyAsync(to, from, size, kind, pointer(stream))
            )
        }
    }

    unsafe fn copy(
        &self,
        to: DevicePtr,
        from: DevicePtr,
        size: usize,
        stream: Handle,
    ) -> Result<()> {
        let (to, from, kind) = (
            device_pointer(to),
            device_pointer(from),
            hipMemcpyDeviceToDevice,
        );
        // SAFETY: the contract.
        unsafe {
            call!(
                self.hip,
                hipMemcpyAsync(to, from, size, kind, pointer(stream))
            )
        }
    }

    unsafe fn zero(&self, address: DevicePtr, size: usize, stream: Handle) -> Result<()> {
        let address = device_pointer(address);
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipMemsetAsync(address, 0, size, pointer(stream))) }
    }

    fn create_event(&self, timed: bool) -> Result<Handle> {
        let flags = if timed {
            hipEventDefault
        } else {
            hipEventDisableTiming
        };
        // SAFETY: it writes one handle.
        created(|out| unsafe { call!(self.hip, hipEventCreateWithFlags(out, flags)) })
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipEventDestroy(pointer(event))) }
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipEventRecord(pointer(event), pointer(stream))) }
    }

    unsafe fn wait_for_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipEventSynchronize(pointer(event))) }
    }

    unsafe fn elapsed_ms(&self, start: Handle, end: Handle) -> Result<f32> {
        let (mut elapsed, start, end) = (0.0, pointer(start), pointer(end));
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipEventElapsedTime(&mut elapsed, start, end)) }?;
        Ok(elapsed)
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle> {
        let image = Box::<[u8]>::from(image);
        let start = image.as_ptr().cast();
        // SAFETY: the caller vouches that the image is whole, and it is kept with the module.
        let module = created(|out| unsafe { call!(self.hip, hipModuleLoadData(out, start)) })?;
        self.images().insert(module.0, image);
        Ok(module)
    }

    unsafe fn unload_module(&self, module: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipModuleUnload(pointer(module))) }?;
        self.images().remove(&module.0);
        Ok(())
    }

    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Option<Handle>> {
        let (module, name) = (pointer(module), name.as_ptr());
        // SAFETY: the contract.
        match created(|out| unsafe { call!(self.hip, hipModuleGetFunction(out, module, name)) }) {
            Err(Error::Vendor {
                code: hipErrorNotFound,
                ..
            }) => Ok(None),
            found => found.map(Some),
        }
    }

    unsafe fn launch(
        &self,
        function: Handle,
        geometry: &Geometry,
        arguments: &mut [*mut c_void],
        stream: Handle,
    ) -> Result<()> {
        let Geometry {
            grid,
            block,
            shared_memory,
            ..
        } = *geometry;
        // SAFETY: the contract, and the caller vouches for the arguments.
        let launched = unsafe {
            call!(
                self.hip,
                hipModuleLaunchKernel(
                    pointer(function),
                    grid[0],
                    grid[1],
                    grid[2],
                    block[0],
                    block[1],
                    block[2],
                    shared_memory,
                    pointer(stream),
                    arguments.as_mut_ptr(),
                    ptr::null_mut(),
                )
            )
        };
        if matches!(launched, Err(Error::Vendor { code, .. }) if code == hipErrorLaunchFailure) {
            // SAFETY: the contract.
            unsafe { self.hip.check_launch_bounds(function, block) }?;
        }
        launched
    }

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        let mode = hipStreamCaptureModeThreadLocal;
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipStreamBeginCapture(pointer(stream), mode)) }
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let (no_node, no_log) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the contract. An executable graph does not need the graph that it came from.
        unsafe {
            let graph = pointer(created(|out| {
                call!(self.hip, hipStreamEndCapture(pointer(stream), out))
            })?);
            let executable = created(|out| {
                call!(
                    self.hip,
                    hipGraphInstantiate(out, graph, no_node, no_log, 0)
                )
            });
            _ = call!(self.hip, hipGraphDestroy(graph));
            executable
        }
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipGraphLaunch(pointer(graph), pointer(stream))) }
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        // SAFETY: the contract.
        unsafe { call!(self.hip, hipGraphExecDestroy(pointer(graph))) }
    }

    unsafe fn open_blas(
        &self,
        stream: Handle,
        workspace: DevicePtr,
        workspace_size: usize,
    ) -> Result<Box<dyn Blas>> {
        let rocblas = Rocblas::load(
            self.installation,
            &self.info.id,
            &self.compiler.architecture,
        )?;
        rocblas.rehearse_opening(self)?;
        // SAFETY: the contract; the stream and workspace are given for good.
        Ok(Box::new(unsafe {
            rocblas.open(stream, workspace, workspace_size)
        }?))
    }
}
