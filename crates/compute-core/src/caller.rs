use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

/// A thread that gave work to a device.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Caller {
    number: u64,
    is_pool_worker: bool,
    life: Weak<()>,
}

thread_local! {
    static NUMBER: Cell<u64> = const { Cell::new(0) };
    static LIFE: Arc<()> = Arc::default();
}

impl Caller {
    /// This thread.
    pub fn current() -> Self {
        Self {
            number: Self::current_number(),
            is_pool_worker: rayon_core::current_thread_index().is_some(),
            life: LIFE.try_with(Arc::downgrade).unwrap_or_default(),
        }
    }

    #[inline]
    pub(crate) fn current_number() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if NUMBER.get() == 0 {
            NUMBER.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        NUMBER.get()
    }

    /// A number that no other thread ever has. It is not 0.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whether it is one of rayon's, and so runs tasks that have nothing to do with each other.
    pub fn is_pool_worker(&self) -> bool {
        self.is_pool_worker
    }

    /// Whether it will make no more calls.
    pub fn has_ended(&self) -> bool {
        self.life.strong_count() == 0
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}
