//! Refuses the GPUs in the child of a `fork`. Both vendors leave their use there undefined, since
//! the child has a driver's state but not its threads.

use std::sync::atomic::{AtomicBool, Ordering};

use compute_core::{Error, Result};

static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Notes that a driver has started in this process.
pub(crate) fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            IS_CHILD.store(true, Ordering::Relaxed);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

#[inline]
pub(crate) fn check<'a>(device: impl FnOnce() -> &'a str) -> Result<()> {
    if IS_CHILD.load(Ordering::Relaxed) {
        return Err(refusal(device()));
    }
    Ok(())
}

#[cold]
fn refusal(device: &str) -> Error {
    Error::Unavailable {
        device: device.into(),
        reason: "this process is a fork of one that had started a GPU driver".into(),
        remedy: "fork before looking for a GPU, or start a new program".into(),
    }
}
