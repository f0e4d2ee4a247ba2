//! One card, through its primary context: the one that the CUDA runtime and PyTorch use too.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use compute_core::{DeviceInfo, Error, Result};
use compute_gpu::blas::Blas;
use compute_gpu::driver::{Compiler, DevicePtr, Driver, Geometry, Handle};

use crate::api::{self, Cuda, Object, call};
use crate::compiler::NvrtcCompiler;
use crate::early::EarlyLauncher;
use crate::vendor::Card;

pub(crate) struct CudaDriver {
    cuda: &'static Cuda,
    device: i32,
    context: Handle,
    info: DeviceInfo,
    compiler: NvrtcCompiler,
    early: Option<EarlyLauncher>,
}

fn raw(handle: Handle) -> Object {
    ptr::with_exposed_provenance_mut(handle.0)
}

/// The handle that `create` writes.
fn created(create: impl FnOnce(&mut Object) -> Result<()>) -> Result<Handle> {
    let mut object = ptr::null_mut();
    create(&mut object).map(|()| Handle(object.expose_provenance()))
}

impl CudaDriver {
    pub(crate) fn open(
        Card {
            cuda,
            device,
            info,
            compiler,
        }: Card,
    ) -> Result<Self> {
        // SAFETY: it writes one handle.
        let context = created(|out| unsafe { call!(cuda, cuDevicePrimaryCtxRetain(out, device)) })?;
        Ok(Self {
            early: EarlyLauncher::new(cuda, &compiler.abilities),
            cuda,
            device,
            context,
            info,
            compiler,
        })
    }

    /// Unless it is asked, CUDA keeps a kernel to 48 KiB of shared memory.
    ///
    /// # Safety
    /// `function` must be alive.
    unsafe fn lift_shared_limit(&self, function: Handle) -> Result<()> {
        use api::{
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MOST_DYNAMIC,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES as STATIC,
        };
        let (all, mut taken) = (self.compiler.abilities.shared_memory as i32, 0);
        // SAFETY: the first call writes one integer; the rest is the caller's.
        unsafe {
            call!(
                self.cuda,
                cuFuncGetAttribute(&mut taken, STATIC, raw(function))
            )?;
            call!(
                self.cuda,
                cuFuncSetAttribute(raw(function), MOST_DYNAMIC, all - taken)
            )
        }
    }

    fn name_lack_of_memory(&self, error: Error, requested: usize) -> Error {
        match error {
            Error::Vendor {
                code: api::CUDA_ERROR_OUT_OF_MEMORY,
                ..
            } => Error::OutOfMemory {
                device: self.info.id.clone(),
                requested,
            },
            other => other,
        }
    }
}

/// Only a driver whose device failed to open is ever dropped.
impl Drop for CudaDriver {
    fn drop(&mut self) {
        // SAFETY: this undoes our own retain.
        unsafe { (self.cuda.functions.cuDevicePrimaryCtxRelease_v2)(self.device) };
    }
}

// SAFETY: each method makes the call of the driver API that has its meaning, and checks the status.
unsafe impl Driver for CudaDriver {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn compiler(&self) -> &dyn Compiler {
        &self.compiler
    }

    fn is_fatal(&self, code: i32) -> bool {
        api::is_sticky(code)
    }

    fn bind(&self) -> Result<Option<Handle>> {
        // SAFETY: it writes one handle.
        let previous = created(|out| unsafe { call!(self.cuda, cuCtxGetCurrent(out)) })?;
        if previous == self.context {
            return Ok(None);
        }
        // SAFETY: we have retained the context.
        unsafe { call!(self.cuda, cuCtxSetCurrent(raw(self.context))) }?;
        // A thread that had no context keeps ours, and saves two calls on each later op.
        Ok((previous.0 != 0).then_some(previous))
    }

    unsafe fn restore(&self, previous: Handle) -> Result<()> {
        // SAFETY: it was this thread's context a moment ago.
        unsafe { call!(self.cuda, cuCtxSetCurrent(raw(previous))) }
    }

    fn alloc(&self, size: usize) -> Result<DevicePtr> {
        let mut address = 0;
        // SAFETY: it writes one address.
        let result = unsafe { call!(self.cuda, cuMemAlloc_v2(&mut address, size)) };
        result.map_err(|error| self.name_lack_of_memory(error, size))?;
        Ok(address)
    }

    unsafe fn free(&self, address: DevicePtr) -> Result<()> {
        // SAFETY: the caller owns the allocation.
        unsafe { call!(self.cuda, cuMemFree_v2(address)) }
    }

    fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes.
        unsafe { call!(self.cuda, cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    fn alloc_pinned(&self, size: usize) -> Result<(NonNull<u8>, DevicePtr)> {
        let (mut host, mut address) = (ptr::null_mut(), 0);
        // SAFETY: each call writes one pointer, and memory that we cannot use is freed unused.
        unsafe {
            call!(
                self.cuda,
                cuMemHostAlloc(&mut host, size, api::CU_MEMHOSTALLOC_DEVICEMAP)
            )
            .map_err(|error| self.name_lack_of_memory(error, size))?;
            call!(
                self.cuda,
                cuMemHostGetDevicePointer_v2(&mut address, host, 0)
            )
            .inspect_err(|_| _ = call!(self.cuda, cuMemFreeHost(host)))?;
        }
        Ok((
            NonNull::new(host.cast()).expect("the driver mapped it"),
            address,
        ))
    }

    unsafe fn free_pinned(&self, host: NonNull<u8>) -> Result<()> {
        // SAFETY: the caller owns the allocation.
        unsafe { call!(self.cuda, cuMemFreeHost(host.as_ptr().cast())) }
    }

    fn create_stream(&self) -> Result<Handle> {
        // SAFETY: it writes one handle.
        created(|out| unsafe { call!(self.cuda, cuStreamCreate(out, api::CU_STREAM_NON_BLOCKING)) })
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(self.cuda, cuStreamDestroy_v2(raw(stream))) }
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(self.cuda, cuStreamSynchronize(raw(stream))) }
    }

    unsafe fn upload(
        &self,
        to: DevicePtr,
        from: *const u8,
        size: usize,
        stream: Handle,
    ) -> Result<()> {
        // SAFETY: the caller keeps both ranges valid.
        unsafe {
            call!(
                self.cuda,
                cuMemcpyHtoDAsync_v2(to, from.cast(), size, raw(stream))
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
        // SAFETY: the caller keeps both ranges valid.
        unsafe {
            call!(
                self.cuda,
                cuMemcpyDtoHAsync_v2(to.cast(), from, size, raw(stream))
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
        // SAFETY: the caller keeps both ranges valid.
        unsafe { call!(self.cuda, cuMemcpyDtoDAsync_v2(to, from, size, raw(stream))) }
    }

    unsafe fn zero(&self, address: DevicePtr, size: usize, stream: Handle) -> Result<()> {
        // SAFETY: the caller keeps the range valid.
        unsafe { call!(self.cuda, cuMemsetD8Async(address, 0, size, raw(stream))) }
    }

    fn create_event(&self, timed: bool) -> Result<Handle> {
        let flags = if timed {
            0
        } else {
            api::CU_EVENT_DISABLE_TIMING
        };
        // SAFETY: it writes one handle.
        created(|out| unsafe { call!(self.cuda, cuEventCreate(out, flags)) })
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(self.cuda, cuEventDestroy_v2(raw(event))) }
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { call!(self.cuda, cuEventRecord(raw(event), raw(stream))) }
    }

    unsafe fn wait_for_event(&self, event: Handle) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(self.cuda, cuEventSynchronize(raw(event))) }
    }

    unsafe fn elapsed_ms(&self, start: Handle, end: Handle) -> Result<f32> {
        let mut elapsed = 0.0;
        // SAFETY: both events are alive, and it writes one float.
        unsafe {
            call!(
                self.cuda,
                cuEventElapsedTime(&mut elapsed, raw(start), raw(end))
            )
        }?;
        Ok(elapsed)
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle> {
        // SAFETY: the image is a whole cubin, which the driver copies.
        created(|out| unsafe { call!(self.cuda, cuModuleLoadData(out, image.as_ptr().cast())) })
            .map_err(|error| self.name_lack_of_memory(error, image.len()))
    }

    unsafe fn unload_module(&self, module: Handle) -> Result<()> {
        // SAFETY: the module is alive and unused.
        unsafe { call!(self.cuda, cuModuleUnload(raw(module))) }
    }

    unsafe fn function(&self, module: Handle, name: &CStr) -> Result<Option<Handle>> {
        // SAFETY: the module is alive, and the name is a C string.
        match created(|out| unsafe {
            call!(
                self.cuda,
                cuModuleGetFunction(out, raw(module), name.as_ptr())
            )
        }) {
            Err(Error::Vendor {
                code: api::CUDA_ERROR_NOT_FOUND,
                ..
            }) => Ok(None),
            Err(error) => Err(error),
            // SAFETY: the function is of a module that is alive.
            Ok(function) => unsafe { self.lift_shared_limit(function) }.map(|()| Some(function)),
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
            grid: [gx, gy, gz],
            block: [bx, by, bz],
            shared_memory: shared,
            starts_early,
        } = *geometry;
        let (function, stream, no_extra) = (raw(function), raw(stream), ptr::null_mut());
        let arguments = if arguments.is_empty() {
            ptr::null_mut()
        } else {
            arguments.as_mut_ptr()
        };
        if let Some(early) = self.early.filter(|_| starts_early) {
            // SAFETY: the caller vouches for the kernel and its arguments.
            return unsafe { early.launch(function, geometry, arguments, stream) };
        }
        // SAFETY: the caller vouches for the kernel and its arguments.
        unsafe {
            call!(
                self.cuda,
                cuLaunchKernel(
                    function, gx, gy, gz, bx, by, bz, shared, stream, arguments, no_extra
                )
            )
        }
    }

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        let mode = api::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is alive.
        unsafe { call!(self.cuda, cuStreamBeginCapture_v2(raw(stream), mode)) }
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the stream is alive, and the executable graph does not need the captured one.
        unsafe {
            let captured = raw(created(|out| {
                call!(self.cuda, cuStreamEndCapture(raw(stream), out))
            })?);
            let graph =
                created(|out| call!(self.cuda, cuGraphInstantiateWithFlags(out, captured, 0)));
            (self.cuda.functions.cuGraphDestroy)(captured);
            graph
        }
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        // SAFETY: the caller keeps the graph and all that it points to.
        unsafe { call!(self.cuda, cuGraphLaunch(raw(graph), raw(stream))) }
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        // SAFETY: the graph is alive and unused.
        unsafe { call!(self.cuda, cuGraphExecDestroy(raw(graph))) }
    }

    unsafe fn open_blas(
        &self,
        stream: Handle,
        workspace: DevicePtr,
        workspace_size: usize,
    ) -> Result<Box<dyn Blas>> {
        let architecture = self.compiler.architecture();
        // SAFETY: the context is bound, and the caller gives both away for good.
        unsafe { crate::blas::open(architecture, stream, workspace, workspace_size) }
    }
}
