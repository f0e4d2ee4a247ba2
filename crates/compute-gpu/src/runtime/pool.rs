//! The books of the caching allocator. No driver is called here.
//!
//! Sizes are rounded up to classes, and a freed block serves only its own class. So the waste is
//! bounded, and a loop that has run once finds every block that it needs.

use std::collections::VecDeque;

use compute_core::MemoryStats;
use rustc_hash::FxHashMap;

use crate::driver::DevicePtr;

/// The alignment of the drivers' allocations: finer classes would save nothing.
const SMALLEST_STEP: usize = 256;

/// So that a buffer that takes most of the device is not refused over its rounding.
const LARGEST_STEP: usize = 32 << 20;

/// The size of the block that serves `size` bytes. Each doubling has eight classes.
pub(super) fn class_of(size: usize) -> usize {
    let step = size.next_power_of_two() / 16;
    size.next_multiple_of(step.clamp(SMALLEST_STEP, LARGEST_STEP))
}

pub(super) struct Pool {
    /// The free blocks of each class with the times of their release, the oldest first.
    free: FxHashMap<usize, VecDeque<(u64, DevicePtr)>>,
    clock: u64,
    total_memory: usize,
    pub(super) stats: MemoryStats,
}

impl Pool {
    pub(super) fn new(total_memory: usize) -> Self {
        Self {
            free: FxHashMap::default(),
            clock: 0,
            total_memory,
            stats: MemoryStats::default(),
        }
    }

    /// The block of `class` that was freed last, which is the likeliest to be in the L2 cache.
    pub(super) fn take(&mut self, class: usize) -> Option<DevicePtr> {
        let (_, address) = self.free.get_mut(&class)?.pop_back()?;
        self.stats.cached -= class;
        self.count_in_use(class);
        Some(address)
    }

    /// Counts a block that the driver has just allocated as in use.
    pub(super) fn add(&mut self, class: usize) {
        self.stats.driver_allocations += 1;
        self.count_in_use(class);
    }

    pub(super) fn release(&mut self, class: usize, address: DevicePtr) {
        self.stats.in_use -= class;
        self.stats.buffers -= 1;
        self.stats.cached += class;
        let now = self.tick();
        self.free
            .entry(class)
            .or_default()
            .push_back((now, address));
    }

    /// A number that is larger than any before it.
    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// The most that may be held before `class` more bytes are allocated; `None` past the cap.
    pub(super) fn room_for(&self, class: usize) -> Option<usize> {
        let MemoryStats {
            in_use, peak, cap, ..
        } = self.stats;
        let capped = cap.unwrap_or(usize::MAX).checked_sub(class)?;
        // Sizes that keep changing would otherwise fill the device with blocks that nothing asks
        // for again, at the cost of other programs.
        let cache_limit = (2 * peak).max(self.total_memory / 8);
        (in_use <= capped).then(|| capped.min(in_use + cache_limit))
    }

    /// Whether it holds more than `limit` bytes, some of which could be freed.
    pub(super) fn exceeds(&self, limit: usize) -> bool {
        self.stats.cached > 0 && self.stats.in_use + self.stats.cached > limit
    }

    /// Hands the block that has been free the longest to `free`, and forgets it if that succeeds.
    pub(super) fn evict<E>(
        &mut self,
        free: impl FnOnce(DevicePtr) -> Result<(), E>,
    ) -> Result<(), E> {
        let fronts = self
            .free
            .iter_mut()
            .filter_map(|(&class, blocks)| Some((*blocks.front()?, class, blocks)));
        if let Some(((_, address), class, blocks)) = fronts.min_by_key(|(front, ..)| *front) {
            free(address)?;
            blocks.pop_front();
            self.stats.cached -= class;
        }
        Ok(())
    }

    fn count_in_use(&mut self, class: usize) {
        self.stats.in_use += class;
        self.stats.buffers += 1;
        self.stats.peak = self.stats.peak.max(self.stats.in_use);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_wastes_an_eighth_at_most() {
        let near_powers = (12..44).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]);
        for size in (1..5000).chain(near_powers) {
            let class = class_of(size);
            assert!(class >= size && class.is_multiple_of(16), "{size}: {class}");
            assert!(
                class - size < (size / 8).clamp(SMALLEST_STEP, LARGEST_STEP),
                "{size}: {class}"
            );
            assert_eq!(class_of(class), class);
        }
    }

    #[test]
    fn the_newest_block_is_reused_and_the_oldest_evicted() {
        let mut pool = Pool::new(1 << 30);
        for (class, address) in [(512, 1), (256, 2), (512, 3), (512, 4)] {
            pool.add(class);
            pool.release(class, address);
        }
        assert_eq!((pool.take(512), pool.take(768)), (Some(4), None));
        assert_eq!(pool.evict(Err), Err(1), "a failed free keeps the block");
        let mut evicted = Vec::new();
        while pool.exceeds(0) {
            let free = |address| {
                evicted.push(address);
                Ok::<_, ()>(())
            };
            pool.evict(free).unwrap();
        }
        assert_eq!(evicted, [1, 2, 3]);
        assert_eq!((pool.stats.in_use, pool.stats.cached), (512, 0));
    }
}
