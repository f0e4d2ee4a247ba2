//! Short-lived threads for transfers and compiles.
//!
//! These are not rayon's: a rayon worker that waits runs other tasks meanwhile, and one of those
//! could ask for a lock that the waiting task holds.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use compute_core::Result;

/// The threads that this process can run at once.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// Locks a mutex. No user code runs under ours, so a poisoned one still guards consistent data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` for each worker, the first on this thread, and lets them draw from `items`.
/// If a thread cannot be started, the others take its share.
pub(crate) fn share<W: Send, I: Iterator + Send>(
    workers: &mut [W],
    items: I,
    work: impl Fn(&mut W, &mut dyn Iterator<Item = I::Item>) -> Result<()> + Sync,
) -> Result<()> {
    let items = Mutex::new(Some(items));
    let run = |worker: &mut W| {
        let mut drawn = std::iter::from_fn(|| lock(&items).as_mut()?.next());
        work(worker, &mut drawn).inspect_err(|_| *lock(&items) = None)
    };
    let (first, others) = workers.split_first_mut().expect("there is a worker");
    thread::scope(|scope| {
        let spawn = |worker| thread::Builder::new().spawn_scoped(scope, || run(worker));
        let threads: Vec<_> = others.iter_mut().flat_map(spawn).collect();
        threads.into_iter().fold(run(first), |result, thread| {
            let joined = thread.join();
            result.and(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}
