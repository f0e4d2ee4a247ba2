//! Lets calls that are short of a device's memory take turns, so that none fails for what the
//! others hold only for a moment.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use compute_core::Device;

/// A call goes ahead when no turn has ended for this long. The one that it waits for may be waiting
/// for it, if a backend runs other rayon jobs in the middle of an op.
const PATIENCE: Duration = Duration::from_secs(30);

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    turns: Vec::new(),
    next_ticket: 0,
    waiting: 0,
});
static TURN_ENDED: Condvar = Condvar::new();

struct Queue {
    /// Running and waiting, in the order in which they were asked for.
    turns: Vec<Entry>,
    next_ticket: u64,
    waiting: usize,
}

struct Entry {
    ticket: u64,
    device: Device,
    alone: bool,
}

/// The time for which one tile has memory on a device.
pub(super) struct Turn {
    ticket: u64,
}

impl Turn {
    /// Turns on one device run side by side, unless one of them is `alone`.
    pub(super) fn take(device: &Device, alone: bool) -> Self {
        let mut queue = lock();
        let ticket = queue.next_ticket;
        queue.next_ticket += 1;
        queue.turns.push(Entry {
            ticket,
            device: device.clone(),
            alone,
        });
        let is_in_the_way = |other: &Entry| {
            other.ticket < ticket && other.device == *device && (alone || other.alone)
        };
        let mut is_stuck = false;
        while !is_stuck && queue.turns.iter().any(is_in_the_way) {
            queue.waiting += 1;
            let woken = TURN_ENDED.wait_timeout(queue, PATIENCE);
            let (guard, outcome) = woken.unwrap_or_else(PoisonError::into_inner);
            (queue, is_stuck) = (guard, outcome.timed_out());
            queue.waiting -= 1;
        }
        Self { ticket }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = lock();
        queue.turns.retain(|turn| turn.ticket != self.ticket);
        if queue.waiting > 0 {
            TURN_ENDED.notify_all();
        }
    }
}

fn lock() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}
