//! Looking into the simulator, and making it fail, from a process that runs on it.

use std::ffi::{CString, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;

use libloading::Library;

static CORE: LazyLock<Library> = LazyLock::new(|| {
    let path = std::env::var_os("HIP_SIM_CORE").expect("this process runs on the simulator");
    // SAFETY: this is the simulator's own library, whose initialisers only allocate.
    unsafe { Library::new(path) }.expect("the simulator's library loads")
});

/// Calls one of the functions at the end of `core/calls.cpp`, whose result must be `R`.
unsafe fn ask<R>(function: &str, text: &str) -> R {
    let text = CString::new(text).expect("a name has no NUL");
    // SAFETY: each of them takes one C string, and the caller vouches for the result.
    unsafe {
        let function = CORE.get::<unsafe extern "C" fn(*const c_char) -> R>(function);
        function.expect("the simulator exports it")(text.as_ptr())
    }
}

/// The root folder of the simulated ROCm 5, 6 or 7.
pub fn installation(major: u32) -> PathBuf {
    let build = std::env::var_os("HIP_SIM_BUILD").expect("this process runs on the simulator");
    PathBuf::from(build).join(format!("rocm-{major}"))
}

/// A kind of object that the simulated libraries hand out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    /// From `hipMalloc`.
    Allocation,
    /// From `hipHostMalloc`.
    PinnedAllocation,
    /// A stream.
    Stream,
    /// An event.
    Event,
    /// A loaded module.
    Module,
    /// A captured graph.
    Graph,
    /// An instantiated graph.
    ExecutableGraph,
    /// A hipRTC program.
    Program,
    /// What comgr tells about an architecture.
    Metadata,
    /// A rocBLAS handle.
    BlasHandle,
}

impl Object {
    /// Every kind.
    pub const ALL: [Self; 10] = [
        Self::Allocation,
        Self::PinnedAllocation,
        Self::Stream,
        Self::Event,
        Self::Module,
        Self::Graph,
        Self::ExecutableGraph,
        Self::Program,
        Self::Metadata,
        Self::BlasHandle,
    ];
}

/// How many objects of a kind exist now.
pub fn live(kind: Object) -> u64 {
    let name = match kind {
        Object::Allocation => "allocation",
        Object::PinnedAllocation => "pinned allocation",
        Object::Stream => "stream",
        Object::Event => "event",
        Object::Module => "module",
        Object::Graph => "graph",
        Object::ExecutableGraph => "executable graph",
        Object::Program => "program",
        Object::Metadata => "metadata",
        Object::BlasHandle => "rocBLAS handle",
    };
    // SAFETY: it returns a `uint64_t`.
    unsafe { ask("hip_sim_live", name) }
}

/// How often this process has called `function`; `"*"` counts every function.
pub fn calls(function: &str) -> u64 {
    // SAFETY: it returns a `uint64_t`.
    unsafe { ask("hip_sim_calls", function) }
}

/// How many calls were made to fail.
pub fn failed_calls() -> u64 {
    calls("failed")
}

/// Makes a later call fail. `fault` is `NAME:N[+][=STATUS]`: the N-th call from now of that
/// function (`*` for any), with `+` every later one too, and optionally the status to return.
pub fn fail(fault: &str) {
    // SAFETY: it returns nothing.
    unsafe { ask("hip_sim_fail", fault) }
}

/// Cancels [`fail`].
pub fn stop_failing() {
    fail("");
}
