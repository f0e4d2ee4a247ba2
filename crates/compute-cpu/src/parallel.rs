//! Sharing work with the caller's rayon pool.
//!
//! A *helper* is a thread of the pool that joins in.
//! The caller works too, and then waits only for helpers that are in the middle of a task. Rayon's
//! own `join` and `scope` would not do: they wait for sleeping threads to wake, and run unrelated
//! jobs meanwhile, which deadlocks if such a job wants a buffer that this op has locked.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use compute_core::{Error, Result};

use crate::pool::Pool;
use crate::{fork, scratch};

/// The least work, in nanoseconds, that is worth one more thread. Sharing costs about 4 us.
const NANOS_PER_THREAD: f32 = 8_000.0;
/// Enough that a thread which starts late or runs slowly holds up the others little.
const RANGES_PER_THREAD: usize = 8;
/// About as long as it takes to sleep and be woken.
const SPIN: Duration = Duration::from_micros(100);
/// Far more helpers than an op queues from one thread, so only a busy pool reaches it.
const MOST_QUEUED: usize = 64;

/// The size of the caller's pool; or 1 where the system refuses to start threads, or a `fork` has
/// left the global pool without them.
pub(crate) fn threads() -> usize {
    // Left to start its global pool by itself, rayon panics on that refusal. An error with no
    // source says only that the pool is there already.
    static POOL_GENERATION: LazyLock<Option<usize>> = LazyLock::new(|| {
        let outcome = rayon::ThreadPoolBuilder::new().build_global();
        let exists = outcome
            .err()
            .is_none_or(|error| std::error::Error::source(&error).is_none());
        exists.then(fork::generation)
    });
    let has_pool =
        rayon::current_thread_index().is_some() || *POOL_GENERATION == Some(fork::generation());
    if has_pool {
        rayon::current_num_threads()
    } else {
        1
    }
}

/// How many threads to use on work that would take one thread about `nanos`.
pub(crate) fn threads_for(nanos: f32) -> usize {
    match (nanos / NANOS_PER_THREAD) as usize {
        0 | 1 => 1,
        useful => useful.min(threads()),
    }
}

/// Cuts `0..count` into disjoint ranges, and runs `task` once on each.
pub(crate) fn each_range(
    count: usize,
    nanos_each: f32,
    task: &(dyn Fn(Range<usize>) -> Result<()> + Sync),
) -> Result<()> {
    let threads = threads_for(count as f32 * nanos_each);
    if threads == 1 {
        return task(0..count);
    }
    let len = count.div_ceil(threads * RANGES_PER_THREAD);
    each_index(count.div_ceil(len), threads, &|index| {
        task(index * len..count.min((index + 1) * len))
    })
}

type Task<'a> = dyn Fn(usize) -> Result<()> + Sync + 'a;

/// Runs `task` once on each of `0..count`, and returns one of its errors if it had any.
pub(crate) fn each_index(count: usize, threads: usize, task: &Task<'_>) -> Result<()> {
    let threads = threads.min(count);
    if threads <= 1 {
        return (0..count).try_for_each(task);
    }
    let job = Arc::new(Job {
        // SAFETY: only the lifetime changes. The task is called only for a claimed index, and this
        // function neither returns nor unwinds until every index has been claimed and finished.
        task: unsafe { std::mem::transmute::<*const Task<'_>, *const Task<'static>>(task) },
        shares: (0..threads)
            .map(|thread| Share {
                next: AtomicUsize::new(count * thread / threads),
                end: count * (thread + 1) / threads,
            })
            .collect(),
        unfinished: AtomicUsize::new(count),
        caller: std::thread::current(),
        memory: scratch::current_pool(),
        error: OnceLock::new(),
        panic: Mutex::new(None),
    });
    job.unfinished.fetch_sub(job.work(0), Ordering::Relaxed);
    job.wait();
    if let Some(payload) = job
        .panic
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take()
    {
        resume_unwind(payload);
    }
    job.error.get().cloned().map_or(Ok(()), Err)
}

/// Queues `helper`, unless many before it have not started. Rayon cannot take a job back, so a pool
/// whose workers all stay busy would collect helpers without end.
fn spawn_unless_busy(helper: impl FnOnce() + Send + 'static) {
    // A count for each of rayon's queues: every worker has its own, and all other threads share one.
    thread_local!(static OWN: Arc<AtomicUsize> = Arc::default());
    static SHARED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
    let own = rayon::current_thread_index().and_then(|_| OWN.try_with(Arc::clone).ok());
    let queued = own.unwrap_or_else(|| Arc::clone(&SHARED));
    if queued.load(Ordering::Relaxed) < MOST_QUEUED {
        queued.fetch_add(1, Ordering::Relaxed);
        rayon::spawn(move || {
            queued.fetch_sub(1, Ordering::Relaxed);
            helper();
        });
    }
}

struct Job {
    task: *const Task<'static>,
    /// Each thread starts on indices of its own, so that over a series of ops it tends to meet the
    /// data that is already in its cache.
    shares: Vec<Share>,
    unfinished: AtomicUsize,
    caller: Thread,
    memory: &'static Pool,
    error: OnceLock<Error>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the pointer stands for a `&Task`, which is `Sync`.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    fn claim(&self) -> Option<usize> {
        Some(self.next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < self.end)
    }
}

impl Job {
    fn help(self: &Arc<Self>, thread: usize) {
        if self.unfinished.load(Ordering::Relaxed) == 0 {
            return;
        }
        let seat = self.memory.free_seat();
        let finished = seat.map_or(0, |_seat| {
            scratch::counted_in(self.memory, || self.work(thread))
        });
        if finished > 0 && self.unfinished.fetch_sub(finished, Ordering::Release) == finished {
            self.caller.unpark();
        }
    }

    /// Runs tasks until all are claimed, and says how many.
    fn work(self: &Arc<Self>, thread: usize) -> usize {
        // Waking a thread is a system call, so the threads wake each other along a tree.
        for helper in (4 * thread + 1..self.shares.len()).take(4) {
            let job = Arc::clone(self);
            spawn_unless_busy(move || job.help(helper));
        }
        let mut finished = 0;
        for share in self.shares[thread..].iter().chain(&self.shares[..thread]) {
            while let Some(index) = share.claim() {
                self.run(index);
                finished += 1;
            }
        }
        finished
    }

    fn run(&self, index: usize) {
        // SAFETY: the caller waits until this index is counted as finished, so the task is alive.
        let task = unsafe { &*self.task };
        match catch_unwind(AssertUnwindSafe(|| task(index))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => drop(self.error.set(error)),
            Err(payload) => {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        }
    }

    fn wait(&self) {
        let start = Instant::now();
        while self.unfinished.load(Ordering::Acquire) > 0 {
            if start.elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                std::thread::park();
            }
        }
    }
}
