//! Finds out whether a rayon worker has run other tasks in the middle of its own.
//!
//! A worker that waits, in `join` say, runs whatever else the pool has, and rayon does not tell.
//! But it looks for that work in a fixed order: its own queue, newest first; what was broadcast to
//! it; and only then elsewhere. So a *marker* job in each of the first two runs before any such task.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

thread_local! {
    static MARKERS_RUN: Cell<u64> = const { Cell::new(0) };
    static AWAITS_BROADCAST: Cell<bool> = const { Cell::new(false) };
}

fn run_marker() {
    MARKERS_RUN.set(MARKERS_RUN.get() + 1);
}

/// Watches a worker from the moment that it is made.
pub(super) struct Markers {
    run_before: u64,
    left_queue: Arc<AtomicBool>,
}

impl Markers {
    /// `None` unless this thread is a rayon worker.
    pub(super) fn place() -> Option<Self> {
        rayon_core::current_thread_index()?;
        if !AWAITS_BROADCAST.replace(true) {
            rayon_core::spawn_broadcast(|_| {
                AWAITS_BROADCAST.set(false);
                run_marker();
            });
        }
        let left_queue = Arc::<AtomicBool>::default();
        let flag = Arc::clone(&left_queue);
        rayon_core::spawn(move || {
            flag.store(true, Ordering::Relaxed);
            run_marker();
        });
        Some(Self {
            run_before: MARKERS_RUN.get(),
            left_queue,
        })
    }

    /// Whether the worker, which must be this thread, may have run another task.
    pub(super) fn may_have_stolen(&self) -> bool {
        MARKERS_RUN.get() != self.run_before
    }

    /// Whether other workers may have taken jobs that it queued since. They take the oldest first.
    pub(super) fn may_have_shared(&self) -> bool {
        self.left_queue.load(Ordering::Relaxed)
    }
}
