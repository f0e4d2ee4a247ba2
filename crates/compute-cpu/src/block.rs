//! Memory from the system.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

/// A cache line, and the widest vector.
pub(crate) const ALIGNMENT: usize = 64;

/// Initialised memory. It is aligned by hand, as asking the allocator for alignment would make it
/// write the zeros that fresh pages already hold.
pub(crate) struct Block {
    allocation: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns its allocation, like a `Box<[u8]>`.
unsafe impl Send for Block {}

impl Block {
    pub fn zeroed(size: usize) -> Option<Self> {
        let layout = Layout::array::<u8>(size.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the layout is not empty.
        let allocation = NonNull::new(unsafe { alloc_zeroed(layout) })?;
        let block = Self { allocation, layout };
        block.ask_for_huge_pages();
        Some(block)
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.allocation
            .as_ptr()
            .map_addr(|address| address.next_multiple_of(ALIGNMENT))
    }

    #[inline]
    pub fn size(&self) -> usize {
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
