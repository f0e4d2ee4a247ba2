//! The child of a `fork` has its parent's locks, but not the threads that would release them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use compute_dispatch::{DType, Device, Error, Result, Tensor};

/// The CPU goes on working there, and a GPU is refused.
pub fn a_forked_child_hangs(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 17;
    let x = Tensor::full(device, DType::F32, &[LEN], 4.0)?;
    let roots = || x.sqrt()?.to_vec::<f32>();
    assert!(roots()? == [2.0; LEN]);
    let is_as_documented = || match roots() {
        Ok(roots) => device.info().gpu.is_none() && roots == [2.0; LEN],
        Err(Error::Unavailable { reason, .. }) => {
            device.info().gpu.is_some() && reason.contains("fork")
        }
        Err(_) => false,
    };
    let is_over = AtomicBool::new(false);
    let failure = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                drop(device.alloc(1 << 10));
            }
        });
        let failure = (0..20)
            .map(|_| status_of_child(is_as_documented))
            .find(|&status| status != 0);
        is_over.store(true, Relaxed);
        failure
    });
    assert_eq!(failure, None, "a status of {} is a hang", libc::SIGALRM);
    assert!(roots()? == [2.0; LEN]);
    Ok(())
}

fn status_of_child(succeeds: impl FnOnce() -> bool) -> i32 {
    let mut status = -1;
    // SAFETY: the child never returns from here, and the parent waits only for that child.
    unsafe {
        match libc::fork() {
            -1 => {}
            0 => {
                libc::alarm(20);
                libc::_exit(i32::from(!succeeds()));
            }
            child => _ = libc::waitpid(child, &mut status, 0),
        }
    }
    status
}
