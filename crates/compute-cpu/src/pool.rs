//! Allocation. Large blocks are kept for reuse, since the system would unmap them and then fault
//! in and zero every page again.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use compute_core::{MemoryStats, Result};

use crate::error::out_of_memory;

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
/// Smaller blocks are recycled by the system's allocator; glibc's unmaps from twice this size.
const SMALLEST_CACHED: usize = 64 << 10;
/// The most that an idle pool keeps.
const MAX_CACHED_BYTES: usize = 1 << 30;
/// Keeps the search for a block short.
const MAX_CACHED_BLOCKS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    Zeros,
    /// Initialised, but perhaps by an earlier user.
    Any,
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// From the least to the most recently freed.
    cached: Vec<Block>,
    stats: MemoryStats,
}

impl Pool {
    pub fn take(self: &Arc<Self>, size: usize, contents: Contents) -> Result<Lease> {
        let mut state = self.lock();
        let block = state.reuse(size);
        let needs_zeros = block.is_some() && contents == Contents::Zeros;
        let block = block
            .or_else(|| state.allocate(size))
            .ok_or_else(|| out_of_memory(size))?;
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
            pool: Arc::clone(self),
        })
    }

    pub fn stats(&self) -> MemoryStats {
        self.lock().stats
    }

    pub fn trim(&self) {
        self.lock().evict_down_to(0);
    }

    pub fn set_cap(&self, cap: Option<usize>) {
        let mut state = self.lock();
        state.stats.cap = cap;
        let room = state.room();
        state.evict_down_to(room);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// What the cap leaves beside the live buffers.
    fn room(&self) -> usize {
        self.stats
            .cap
            .unwrap_or(usize::MAX)
            .saturating_sub(self.stats.in_use)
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

    fn allocate(&mut self, size: usize) -> Option<Block> {
        self.evict_down_to(self.room().checked_sub(size)?);
        self.stats.driver_allocations += 1;
        Block::zeroed(size).or_else(|| {
            self.evict_down_to(0);
            Block::zeroed(size)
        })
    }

    fn give_back(&mut self, block: Block) {
        self.stats.in_use -= block.size();
        self.stats.buffers -= 1;
        if (SMALLEST_CACHED..=MAX_CACHED_BYTES).contains(&block.size()) {
            self.stats.cached += block.size();
            self.cached.push(block);
            self.evict_down_to(self.room().min(MAX_CACHED_BYTES));
        }
    }

    fn evict_down_to(&mut self, bytes: usize) {
        while self.stats.cached > bytes || self.cached.len() > MAX_CACHED_BLOCKS {
            self.stats.cached -= self.cached.remove(0).size();
        }
    }
}

/// A block in use, which goes back to its pool when dropped.
pub(crate) struct Lease {
    block: ManuallyDrop<Block>,
    pool: Arc<Pool>,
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

/// Initialised memory. It is aligned by hand, as asking the allocator for alignment would make it
/// write the zeros that fresh pages already hold.
struct Block {
    allocation: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns its allocation, like a `Box<[u8]>`.
unsafe impl Send for Block {}

impl Block {
    fn zeroed(size: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(size.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc_zeroed(layout) })?;
        let block = Self { allocation, layout };
        block.ask_for_huge_pages();
        Some(block)
    }

    fn start(&self) -> *mut u8 {
        self.allocation
            .as_ptr()
            .map_addr(|address| address.next_multiple_of(ALIGNMENT))
    }

    fn size(&self) -> usize {
        self.layout.size() - ALIGNMENT
    }

    /// They make 512 times fewer page faults, and spare the TLB in a matmul.
    fn ask_for_huge_pages(&self) {
        #[cfg(target_os = "linux")]
        {
            const HUGE_PAGE: usize = 2 << 20;
            if self.size() >= 2 * HUGE_PAGE {
                let first = self
                    .start()
                    .map_addr(|address| address.next_multiple_of(HUGE_PAGE));
                let len =
                    (self.start().addr() + self.size() - first.addr()) / HUGE_PAGE * HUGE_PAGE;
                // SAFETY: the range is inside this block, and the advice changes no contents.
                // If it is refused, the pages are merely small.
                unsafe { libc::madvise(first.cast(), len, libc::MADV_HUGEPAGE) };
            }
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { dealloc(self.allocation.as_ptr(), self.layout) }
    }
}
