//! Keeps the device usable in the child of a `fork`, which has none of its parent's other threads.

use std::sync::atomic::{AtomicUsize, Ordering};

static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// How many forks lie between this process and the one that opened the device.
pub(crate) fn generation() -> usize {
    GENERATION.load(Ordering::Relaxed)
}

#[cfg(not(unix))]
pub(crate) fn watch() {}

/// Holds the pools' locks across every later `fork`, so that no vanished thread has one.
#[cfg(unix)]
pub(crate) fn watch() {
    use std::cell::RefCell;
    use std::sync::{LazyLock, MutexGuard, Once};

    use crate::pool::{POOLS, Pool, State};

    thread_local! {
        static LOCKED: RefCell<Vec<MutexGuard<'static, State>>> = const { RefCell::new(Vec::new()) };
    }
    extern "C" fn before() {
        _ = LOCKED.try_with(|locked| locked.borrow_mut().extend(POOLS.iter().map(Pool::lock)));
    }
    extern "C" fn in_parent() {
        _ = LOCKED.try_with(|locked| locked.borrow_mut().clear());
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        _ = LOCKED.try_with(|locked| {
            for mut state in locked.borrow_mut().drain(..) {
                state.seated = 0;
            }
        });
    }

    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        LazyLock::force(&POOLS);
        // SAFETY: the handlers do not unwind, and nothing forks while it holds a pool's lock.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    });
}
