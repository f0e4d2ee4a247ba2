//! What a vendor's crate supplies. This is not public API, and may change in any release.

use std::ffi::c_void;
use std::ptr::NonNull;

use compute_core::{DeviceInfo, Result};

use crate::abilities::Abilities;
use crate::blas::Blas;

/// An address in device memory.
pub type DevicePtr = u64;

/// A vendor's stream, event, module, function, graph or context. Zero may be a valid one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(pub usize);

/// One vendor's installation. Its libraries are loaded on first use and never unloaded.
pub trait Vendor: Sync {
    /// The prefix of its device ids: `rocm` or `cuda`.
    fn name(&self) -> &'static str;

    /// The number of devices, at least 1, or `Error::Unavailable` with the reason and remedy.
    fn device_count(&self) -> Result<usize>;

    /// Describes a device below the count, with `gpu` filled in, without opening it.
    fn describe(&self, ordinal: usize) -> Result<DeviceInfo>;

    /// Opens a device below the count. A failed open leaves nothing behind, and may be retried.
    fn open(&self, ordinal: usize) -> Result<Box<dyn Driver>>;

    /// A compiler for `architecture`, which needs no device. An unknown one is an error.
    fn compiler(&self, architecture: &str) -> Result<Box<dyn Compiler>>;

    /// The libraries that were found, their versions, and any override in force.
    fn facts(&self) -> Vec<(String, String)>;
}

/// What was found of one vendor's installation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VendorReport {
    /// The prefix of its device ids: `rocm` or `cuda`.
    pub name: &'static str,
    /// The libraries that were found, their versions, and any override in force. These are for
    /// people: their names and wording may change.
    pub diagnostics: Vec<(String, String)>,
    /// Each device by ordinal, or why there is none and what to do about it.
    pub devices: Result<Vec<Result<DeviceInfo>>>,
}

/// A run-time compiler for one architecture. Any thread may use it, with no device bound.
pub trait Compiler: Send + Sync {
    /// The full name of the architecture.
    fn architecture(&self) -> &str;

    /// What the code that it makes may rely on.
    fn abilities(&self) -> &Abilities;

    /// The lanes of a wave in that code.
    fn wave_size(&self) -> u32 {
        self.abilities().wave_size
    }

    /// Whatever tells its output from another compiler's, fixed options included.
    fn version(&self) -> &str;

    /// Compiles to a loadable image. It adds the architecture, C++17 and optimisation to
    /// `options`, and never fast math. A fault in the source is `Error::Compile`.
    fn compile(&self, name: &str, source: &str, options: &[String]) -> Result<Vec<u8>>;
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// Blocks along each axis.
    pub grid: [u32; 3],
    /// Threads of a block along each axis.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared_memory: u32,
    /// Whether it may start before the kernel ahead of it has ended, where a card can do that.
    /// The kernel must then call `await_earlier_kernels`.
    pub starts_early: bool,
}

/// One open device. Each method is one vendor call, or nearly.
///
/// Every method from [`Driver::alloc`] on needs the device bound to the calling thread. For the
/// unsafe ones, handles must come from this driver and be alive, and memory must be valid for the
/// access until the stream has passed it. A lack of memory is `Error::OutOfMemory`; other
/// failures are `Error::Vendor`.
///
/// # Safety
/// Each method must do what it says: the runtime reads and writes the memory that it is given, and
/// takes a finished wait to mean that the device has let go of it.
pub unsafe trait Driver: Send + Sync {
    /// What the device is, with `gpu` filled in.
    fn info(&self) -> &DeviceInfo;
    /// The compiler for this device.
    fn compiler(&self) -> &dyn Compiler;
    /// Whether the code of an `Error::Vendor` from this driver means that the device is lost.
    fn is_fatal(&self, code: i32) -> bool;

    /// Why this driver's graphs must not be used, if they are known to give wrong results.
    fn graph_fault(&self) -> Option<String> {
        None
    }

    /// Makes this the calling thread's device. Gives what to restore, unless it already was.
    fn bind(&self) -> Result<Option<Handle>>;
    /// Undoes [`Driver::bind`].
    unsafe fn restore(&self, previous: Handle) -> Result<()>;

    /// Allocates `size` bytes, not 0, aligned to 256.
    fn alloc(&self, size: usize) -> Result<DevicePtr>;
    /// Frees what [`Driver::alloc`] gave.
    unsafe fn free(&self, address: DevicePtr) -> Result<()>;
    /// The device's free memory, in bytes.
    fn free_memory(&self) -> Result<usize>;
    /// Allocates pinned, coherent host memory, and gives the address that kernels know it by too.
    fn alloc_pinned(&self, size: usize) -> Result<(NonNull<u8>, DevicePtr)>;
    /// Frees what [`Driver::alloc_pinned`] gave.
    unsafe fn free_pinned(&self, host: NonNull<u8>) -> Result<()>;

    /// Creates a stream that does not wait for the default one.
    fn create_stream(&self) -> Result<Handle>;
    /// Destroys a stream.
    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;
    /// Waits for a stream's work.
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;
    /// Queues a copy from the host.
    unsafe fn upload(
        &self,
        to: DevicePtr,
        from: *const u8,
        size: usize,
        stream: Handle,
    ) -> Result<()>;
    /// Queues a copy to the host.
    unsafe fn download(
        &self,
        to: *mut u8,
        from: DevicePtr,
        size: usize,
        stream: Handle,
    ) -> Result<()>;
    /// Queues a copy within the device.
    unsafe fn copy(
        &self,
        to: DevicePtr,
        from: DevicePtr,
        size: usize,
        stream: Handle,
    ) -> Result<()>;
    /// Queues a fill with zeros.
    unsafe fn zero(&self, address: DevicePtr, size: usize, stream: Handle) -> Result<()>;

    /// Creates an event, which can measure time if `timed`.
    fn create_event(&self, timed: bool) -> Result<Handle>;
    /// Destroys an event.
    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;
    /// Queues an event.
    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;
    /// Waits until the stream has passed an event.
    unsafe fn wait_for_event(&self, event: Handle) -> Result<()>;
    /// The milliseconds between two events that the stream has passed.
    unsafe fn elapsed_ms(&self, start: Handle, end: Handle) -> Result<f32>;

    /// Loads an image that this device's compiler made.
    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle>;
    /// Unloads a module that no queued work uses.
    unsafe fn unload_module(&self, module: Handle) -> Result<()>;
    /// Looks up a kernel, and lets it have all the shared memory of a block. `None` if the module
    /// has none of that name.
    unsafe fn function(&self, module: Handle, name: &std::ffi::CStr) -> Result<Option<Handle>>;
    /// Queues a kernel. `arguments` has a pointer to each argument, read before this returns.
    unsafe fn launch(
        &self,
        function: Handle,
        geometry: &Geometry,
        arguments: &mut [*mut c_void],
        stream: Handle,
    ) -> Result<()>;

    /// Starts capturing a stream, without restricting other threads.
    unsafe fn begin_capture(&self, stream: Handle) -> Result<()>;
    /// Ends the capture, also when it fails, and gives an executable graph.
    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle>;
    /// Queues a graph.
    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()>;
    /// Destroys a graph that no queued work uses.
    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()>;

    /// Loads the vendor's BLAS and gives it `stream` and a workspace for good. An error says why
    /// it cannot be used on this device; our own kernels then do its work.
    unsafe fn open_blas(
        &self,
        stream: Handle,
        workspace: DevicePtr,
        workspace_size: usize,
    ) -> Result<Box<dyn Blas>>;
}
