//! Calls that another library in the process makes to the HIP that we use.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

static HIP: LazyLock<Library> = LazyLock::new(|| {
    let major = std::env::var("HIP_SIM_ROCM").unwrap_or("6".into());
    // SAFETY: the simulator's libraries only allocate when they load.
    unsafe { Library::new(format!("libamdhip64.so.{major}")) }.unwrap()
});

macro_rules! hip {
    ($name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: each use gives the function's own parameters, and the simulator checks them.
        unsafe {
            let function = HIP.get::<unsafe extern "C" fn($($type),*) -> i32>(stringify!($name));
            function.unwrap()($($argument),*)
        }
    };
}

pub fn last_error() -> i32 {
    hip!(hipGetLastError())
}

/// A fill that waits for the device.
pub fn blocking_call() -> i32 {
    hip!(hipMemset(ptr::null_mut() => *mut c_void, 0 => i32, 0 => usize))
}

/// Runs `work` on another thread while this one captures a stream.
pub fn while_capturing(work: impl FnOnce() + Send) {
    let (mut stream, mut graph) = (0, 0);
    let (non_blocking, thread_local) = (1, 1);
    hip!(hipStreamCreateWithFlags(&mut stream => &mut usize, non_blocking => u32));
    let begun = hip!(hipStreamBeginCapture(stream => usize, thread_local => i32));
    assert_eq!(begun, 0);
    std::thread::scope(|scope| _ = scope.spawn(work));
    hip!(hipStreamEndCapture(stream => usize, &mut graph => &mut usize));
}
