//! What a device does for a backend that takes few layouts, or was written before an op was added.
//!
//! No allocation here may be large, so that a broadcast that is expanded in full is an error.

mod broadcasts;
mod picky;
mod released;

use std::alloc::{GlobalAlloc, Layout, System};

const LARGEST_ALLOCATION: usize = 48 << 20;

struct Capped;

// SAFETY: the system's allocator does all the work, and any allocation may fail.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: it came from `System`, with this layout.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;
