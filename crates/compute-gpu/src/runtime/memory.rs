//! Device memory, and the allocator's dealings with the driver.
//!
//! All work is on one stream, so a freed block can be handed out at once: whatever its next owner
//! queues runs after whatever its last owner queued.

use compute_core::{Error, MemoryStats, Result, Storage};

use super::pool::{Pool, class_of};
use super::{Runtime, Stream};
use crate::driver::DevicePtr;
use crate::parallel::lock;
use crate::plan::Region;

/// The storage of a buffer on a GPU.
pub(crate) struct Memory {
    owner: &'static Runtime,
    address: DevicePtr,
    size: usize,
    /// The size of its block in the pool. Empty and borrowed memory has none.
    class: Option<usize>,
    /// Tells it from the earlier and later owners of its address.
    serial: u64,
    /// Whether it is a second handle to a block of the pool, or to borrowed memory.
    is_alias: bool,
}

impl Memory {
    pub(crate) fn borrowed(owner: &'static Runtime, address: DevicePtr, size: usize) -> Self {
        Self {
            owner,
            address,
            size,
            class: None,
            serial: lock(&owner.pool).tick(),
            is_alias: false,
        }
    }

    /// The same memory, which the alias does not keep.
    pub(super) fn alias(&self) -> Self {
        Self {
            is_alias: true,
            ..*self
        }
    }

    pub(crate) fn address(&self) -> DevicePtr {
        self.address
    }

    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    /// Its memory, if it belongs to `user`: safe code can make any device adopt it.
    #[inline]
    pub(super) fn region(&self, user: &Runtime) -> Result<Region> {
        if !std::ptr::eq(self.owner, user) {
            return Err(self.mismatch(user));
        }
        let readable = match self.class {
            Some(_) => self.size.next_multiple_of(16),
            None => self.size,
        };
        Ok(Region {
            address: self.address,
            readable,
        })
    }

    #[cold]
    fn mismatch(&self, user: &Runtime) -> Error {
        let (expected, found) = (user.id().into(), self.owner.id().into());
        Error::DeviceMismatch { expected, found }
    }

    /// The address of `len` bytes at `offset`.
    pub(super) fn range(&self, user: &Runtime, offset: usize, len: usize) -> Result<DevicePtr> {
        let (needed, size) = (offset as u128 + len as u128, self.size);
        if needed > size as u128 {
            let what = "a transfer".into();
            return Err(Error::OutOfBounds { what, needed, size });
        }
        Ok(self.region(user)?.address + offset as u64)
    }
}

impl Storage for Memory {
    fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.is_alias {
            return;
        }
        self.owner.watch.note_drop(self.serial);
        if let Some(class) = self.class {
            lock(&self.owner.pool).release(class, self.address);
        }
    }
}

impl Runtime {
    /// Memory with any contents.
    pub(super) fn alloc(&'static self, size: usize) -> Result<Memory> {
        self.check_alive()?;
        if size == 0 {
            return Ok(Memory::borrowed(self, 0, 0));
        }
        if size as u64 > self.gpu.total_memory {
            return Err(self.out_of_memory(size));
        }
        let class = class_of(size);
        let own = |address, pool: &mut Pool| Memory {
            owner: self,
            address,
            size,
            class: Some(class),
            serial: pool.tick(),
            is_alias: false,
        };
        let mut pool = lock(&self.pool);
        if let Some(address) = pool.take(class) {
            return Ok(own(address, &mut pool));
        }
        drop(pool);
        let _span = tracing::debug_span!("allocate", device = self.id(), size).entered();
        // Only this path adds to what is held, and the stream's lock lets one thread at a time in.
        self.with_stream(|stream| {
            let room = lock(&self.pool).room_for(class);
            self.shrink(stream, room.ok_or_else(|| self.out_of_memory(size))?)?;
            let address = self
                .ask_driver(stream, class)
                .map_err(|error| match error {
                    Error::OutOfMemory { .. } => self.out_of_memory(size),
                    other => other,
                })?;
            let mut pool = lock(&self.pool);
            pool.add(class);
            Ok(own(address, &mut pool))
        })
    }

    pub(super) fn alloc_zeroed(&'static self, size: usize) -> Result<Memory> {
        let memory = self.alloc(size)?;
        if size > 0 {
            // SAFETY: the block is ours, and is not given to the driver before the stream is idle.
            self.with_stream(|stream| unsafe {
                self.driver.zero(memory.address, size, stream.handle)
            })?;
        }
        Ok(memory)
    }

    /// Allocates outside the pool's books.
    pub(super) fn ask_driver(&self, stream: &mut Stream, size: usize) -> Result<DevicePtr> {
        self.with_room(stream, || self.driver.alloc(size))
    }

    /// If `attempt` finds memory short, frees the cache and tries once more.
    pub(super) fn with_room<R>(
        &self,
        stream: &mut Stream,
        attempt: impl Fn() -> Result<R>,
    ) -> Result<R> {
        match attempt() {
            Err(Error::OutOfMemory { .. }) => {
                self.shrink(stream, 0)?;
                attempt()
            }
            result => result,
        }
    }

    pub(super) fn release_cached(&self) -> Result<()> {
        self.with_stream(|stream| self.shrink(stream, 0))
    }

    pub(super) fn set_memory_cap(&self, cap: Option<usize>) -> Result<()> {
        self.with_stream(|stream| {
            let mut pool = lock(&self.pool);
            let in_use = pool.stats.in_use;
            if let Some(cap) = cap.filter(|&cap| cap < in_use) {
                let detail = format!("the cap is {cap} bytes, but {in_use} are in use");
                return Err(Error::InvalidArgument {
                    op: "set_memory_cap",
                    detail,
                });
            }
            pool.stats.cap = cap;
            drop(pool);
            self.shrink(stream, cap.unwrap_or(usize::MAX))
        })
    }

    pub(super) fn memory_stats(&self) -> Result<MemoryStats> {
        let free = self.with_stream(|stream| stream.driver.free_memory())?;
        let mut stats = lock(&self.pool).stats;
        stats.free = Some(free);
        Ok(stats)
    }

    /// Frees cached blocks until `limit` bytes or fewer are held, or none is left.
    fn shrink(&self, stream: &mut Stream, limit: usize) -> Result<()> {
        if !lock(&self.pool).exceeds(limit) {
            return Ok(());
        }
        stream.wait()?;
        let mut pool = lock(&self.pool);
        while pool.exceeds(limit) {
            // SAFETY: no buffer owns the block, and the stream stays idle while we hold it.
            pool.evict(|address| unsafe { self.driver.free(address) })?;
        }
        Ok(())
    }

    fn out_of_memory(&self, requested: usize) -> Error {
        let device = self.id().into();
        Error::OutOfMemory { device, requested }
    }
}
