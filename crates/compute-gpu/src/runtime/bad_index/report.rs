//! Pinned memory in which a kernel names the first index that it found out of range.

use std::ptr::NonNull;
use std::sync::Mutex;

use compute_core::{BadIndex, Result};

use crate::driver::DevicePtr;
use crate::parallel::lock;
use crate::runtime::Runtime;
use crate::runtime::stream::Pinned;

/// As `indices.hip` writes them: the rows of the table, or 0 while all is well, and the index.
type Words = [u64; 2];

#[derive(Clone, Copy)]
struct Slot {
    host: NonNull<Words>,
    device: DevicePtr,
}

// SAFETY: it is part of an allocation that is never freed, and belongs to no thread.
unsafe impl Send for Slot {}
// SAFETY: only `Report::take` touches the memory, and its caller has it alone.
unsafe impl Sync for Slot {}

/// The reports that nothing holds, all blank. Their memory is never freed.
#[derive(Default)]
pub(in crate::runtime) struct Reports(Mutex<Vec<Slot>>);

impl Reports {
    /// The bytes that are pinned at a time.
    pub(in crate::runtime) const PAGE: usize = 4096;

    /// # Safety
    /// `page` must have [`Reports::PAGE`] bytes, which nothing else uses from now on.
    pub(in crate::runtime) unsafe fn add(&self, page: Pinned) {
        let mut free = lock(&self.0);
        for offset in (0..Self::PAGE).step_by(size_of::<Words>()) {
            // SAFETY: the slot lies in the page, which the driver aligned.
            let host = unsafe {
                let host = page.host.add(offset).cast::<Words>();
                host.write([0; 2]);
                host
            };
            let device = page.device + offset as u64;
            free.push(Slot { host, device });
        }
    }
}

/// The report of one op or graph. The log holds it for as long as a kernel may write it.
pub(in crate::runtime) struct Report {
    owner: &'static Reports,
    slot: Slot,
}

impl Report {
    pub(in crate::runtime) fn new(runtime: &'static Runtime) -> Result<Self> {
        let owner = &runtime.reports;
        loop {
            if let Some(slot) = lock(&owner.0).pop() {
                return Ok(Self { owner, slot });
            }
            runtime.with_stream(|stream| {
                let page = Pinned::new(stream.driver, Reports::PAGE)?;
                // SAFETY: it is new, and of that size.
                unsafe { owner.add(page) };
                Ok(())
            })?;
        }
    }

    pub(in crate::runtime) fn address(&self) -> DevicePtr {
        self.slot.device
    }

    /// What a kernel has reported. This leaves it blank.
    ///
    /// # Safety
    /// The caller must hold the device's lock, with the stream idle.
    pub(super) unsafe fn take(&self) -> Option<BadIndex> {
        // SAFETY: the slot lives for good, and neither a kernel nor another thread is using it.
        unsafe {
            let [rows, index] = self.slot.host.read_volatile();
            (rows != 0).then(|| {
                self.slot.host.write_volatile([0; 2]);
                BadIndex::new(index.cast_signed(), rows as usize)
            })
        }
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        lock(&self.owner.0).push(self.slot);
    }
}
