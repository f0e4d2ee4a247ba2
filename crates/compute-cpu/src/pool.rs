//! The books of a device's memory: its buffers, its threads' scratch, and the cap on both.
//!
//! Large blocks are kept for reuse, since the system would unmap them and then fault in and zero
//! every page again.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use compute_core::{Error, MemoryStats, Result};

use crate::block::Block;
use crate::error::out_of_memory;
use crate::simd::SimdLevel;

/// Smaller blocks are recycled by the system's allocator; glibc's unmaps from twice this size.
const SMALLEST_CACHED: usize = 64 << 10;
/// The cache holds twice the peak in use, as a GPU's does, but within these limits.
const CACHE_LIMITS: [usize; 2] = [16 << 20, 1 << 30];
/// Keeps the search for a block short.
const MAX_CACHED_BLOCKS: usize = 128;
/// The scratch that a thread keeps, and that a cap leaves it.
pub(crate) const THREAD_SCRATCH: usize = 8 << 20;

/// One for the device of each level.
pub(crate) static POOLS: LazyLock<[Pool; SimdLevel::ALL.len()]> = LazyLock::new(Default::default);

/// Where a thread leaves its scratch between ops, so that the pool can free it.
pub(crate) type Shelf = Mutex<Vec<Block>>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    Zeros,
    /// Initialised, but perhaps by an earlier user.
    Any,
}

#[derive(Default)]
pub(crate) struct Pool {
    state: Mutex<State>,
    /// Spares an op the lock while there is no cap.
    is_capped: AtomicBool,
    seat_freed: Condvar,
}

#[derive(Default)]
pub(crate) struct State {
    /// From the least to the most recently freed.
    cached: Vec<Block>,
    /// Of buffers alone.
    stats: MemoryStats,
    /// The bytes of all scratch, in use or on a shelf.
    scratch: usize,
    shelves: Vec<Arc<Shelf>>,
    /// How many threads have a [`Seat`].
    pub seated: usize,
}

impl Pool {
    pub fn take(&'static self, size: usize, contents: Contents) -> Result<Lease> {
        let mut state = self.lock();
        let (block, needs_zeros) = match state.reuse(size) {
            Some(block) => (block, contents == Contents::Zeros),
            None => {
                let block = state.allocate(size)?;
                state.stats.driver_allocations += 1;
                (block, false)
            }
        };
        state.stats.in_use += block.size();
        state.stats.peak = state.stats.peak.max(state.stats.in_use);
        state.stats.buffers += 1;
        drop(state);
        if needs_zeros {
            // SAFETY: the block holds `size` bytes, and is ours alone.
            unsafe { block.start().write_bytes(0, size) };
        }
        Ok(Lease {
            block: ManuallyDrop::new(block),
            pool: self,
        })
    }

    /// A block that counts until it is freed from a shelf, or by [`Pool::free_scratch`].
    pub fn take_scratch(&self, size: usize) -> Result<Block> {
        let mut state = self.lock();
        let block = state.allocate(size)?;
        state.scratch += size;
        Ok(block)
    }

    pub fn free_scratch(&self, blocks: impl IntoIterator<Item = Block>) {
        let freed: usize = blocks.into_iter().map(|block| block.size()).sum();
        self.lock().scratch -= freed;
    }

    pub fn add_shelf(&self) -> Arc<Shelf> {
        let shelf = Arc::default();
        self.lock().shelves.push(Arc::clone(&shelf));
        shelf
    }

    pub fn remove_shelf(&self, shelf: &Arc<Shelf>) {
        let mut state = self.lock();
        state.shelves.retain(|other| !Arc::ptr_eq(other, shelf));
        state.scratch -= clear(shelf);
    }

    /// Waits until the cap has room for this thread's scratch, or no other thread computes.
    pub fn wait_for_seat(&self) -> Seat<'_> {
        loop {
            if let Some(seat) = self.free_seat() {
                return seat;
            }
            drop(
                self.seat_freed
                    .wait_while(self.lock(), |state| state.is_full()),
            );
        }
    }

    /// Like [`Pool::wait_for_seat`], but `None` in place of a wait.
    pub fn free_seat(&self) -> Option<Seat<'_>> {
        if !self.is_capped.load(Ordering::Relaxed) {
            return Some(Seat(None));
        }
        let mut state = self.lock();
        (!state.is_full()).then(|| {
            state.seated += 1;
            Seat(Some(self))
        })
    }

    pub fn stats(&self) -> MemoryStats {
        let state = self.lock();
        let mut stats = state.stats;
        stats.cached += state.scratch;
        stats
    }

    pub fn trim(&self) {
        self.lock().shrink_to(0);
    }

    pub fn set_cap(&self, cap: Option<usize>) -> Result<()> {
        let mut state = self.lock();
        if let Some(cap) = cap
            && !state.shrink_to(cap)
        {
            let in_use = state.held();
            return Err(Error::InvalidArgument {
                op: "set_memory_cap",
                detail: format!("the cap is {cap} bytes, but {in_use} are in use"),
            });
        }
        state.stats.cap = cap;
        self.is_capped.store(cap.is_some(), Ordering::Relaxed);
        self.seat_freed.notify_all();
        Ok(())
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn held(&self) -> usize {
        self.stats.in_use + self.stats.cached + self.scratch
    }

    fn is_full(&self) -> bool {
        let room = self.stats.cap.unwrap_or(usize::MAX) - self.stats.in_use;
        self.seated >= (room / THREAD_SCRATCH).max(1)
    }

    /// The smallest cached block that wastes a quarter of `size` at most; of equals, the warmest.
    fn reuse(&mut self, size: usize) -> Option<Block> {
        if size < SMALLEST_CACHED {
            return None;
        }
        let blocks = self.cached.iter().map(Block::size).enumerate().rev();
        let fitting = blocks.filter(|(_, held)| (size..=size + size / 4).contains(held));
        let (index, held) = fitting.min_by_key(|&(_, held)| held)?;
        self.stats.cached -= held;
        Some(self.cached.remove(index))
    }

    fn allocate(&mut self, size: usize) -> Result<Block> {
        let others = self.stats.cap.unwrap_or(usize::MAX).checked_sub(size);
        if !others.is_some_and(|limit| self.stats.in_use <= limit && self.shrink_to(limit)) {
            return Err(out_of_memory(size));
        }
        let block = Block::zeroed(size).or_else(|| {
            self.shrink_to(0);
            Block::zeroed(size)
        });
        block.ok_or_else(|| out_of_memory(size))
    }

    fn give_back(&mut self, block: Block) {
        self.stats.in_use -= block.size();
        self.stats.buffers -= 1;
        // Sizes that keep changing would otherwise fill the cache with what nothing asks for again.
        let limit = (2 * self.stats.peak).clamp(CACHE_LIMITS[0], CACHE_LIMITS[1]);
        if (SMALLEST_CACHED..=limit).contains(&block.size()) {
            self.stats.cached += block.size();
            self.cached.push(block);
            while self.stats.cached > limit || self.cached.len() > MAX_CACHED_BLOCKS {
                self.evict_oldest();
            }
        }
    }

    /// Frees what is idle until `limit` bytes or fewer are held, and says whether that was enough.
    fn shrink_to(&mut self, limit: usize) -> bool {
        while self.held() > limit && !self.cached.is_empty() {
            self.evict_oldest();
        }
        if self.held() > limit {
            self.scratch -= self.shelves.iter().map(|shelf| clear(shelf)).sum::<usize>();
        }
        self.held() <= limit
    }

    fn evict_oldest(&mut self) {
        self.stats.cached -= self.cached.remove(0).size();
    }
}

/// Frees what is on a shelf, and gives its size. One that is locked is in use, and is left alone.
fn clear(shelf: &Shelf) -> usize {
    let free = |mut blocks: MutexGuard<'_, Vec<Block>>| blocks.drain(..).map(|b| b.size()).sum();
    shelf.try_lock().map_or(0, free)
}

/// A thread's leave to compute. Under a cap there is one for each [`THREAD_SCRATCH`] that the
/// buffers leave, so that a tight cap makes ops slower before it makes them fail.
pub(crate) struct Seat<'a>(Option<&'a Pool>);

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        if let Some(pool) = self.0 {
            pool.lock().seated -= 1;
            pool.seat_freed.notify_all();
        }
    }
}

/// A buffer's block, which goes back to its pool when dropped.
pub(crate) struct Lease {
    block: ManuallyDrop<Block>,
    pool: &'static Pool,
}

impl Lease {
    pub fn start(&self) -> *mut u8 {
        self.block.start()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        self.pool.lock().give_back(block);
    }
}
