//! Ends a program that is short of memory with status 2, where Rust would abort it.
//!
//! The allocator only notes a failure, since the caller may yet free a cache or return an error.
//! If Rust then gives up, it raises `SIGABRT`, whose handler knows why. A thread that is starting
//! takes memory past the allocator, and panics or aborts without it: there `errno` tells.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{Error, ErrorKind, Write};

thread_local! {
    /// Rust aborts on the thread whose allocation failed, so an abort on any other has another cause.
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

struct Noting;

#[global_allocator]
static ALLOCATOR: Noting = Noting;

fn noted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        HAS_FAILED.set(true);
    }
    memory
}

// SAFETY: every call goes to `System` as it is, and so does its result.
unsafe impl GlobalAlloc for Noting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same, and `memory` came from `System`.
        noted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same, and `memory` came from `System`.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn system_has_refused() -> bool {
    Error::last_os_error().kind() == ErrorKind::OutOfMemory
}

extern "C" fn on_abort(_signal: libc::c_int) {
    const MESSAGE: &str = "error: out of memory\n";
    if HAS_FAILED.get() || system_has_refused() {
        // SAFETY: both may be called in a signal handler, and the text is as long as is said.
        unsafe {
            libc::write(2, MESSAGE.as_ptr().cast(), MESSAGE.len() as _);
            libc::_exit(2);
        }
    }
    // SAFETY: these may be called there too. Any other abort takes its usual course.
    unsafe {
        libc::signal(libc::SIGABRT, libc::SIG_DFL);
        libc::raise(libc::SIGABRT);
    }
}

/// Call it first in `main`.
pub(crate) fn install() {
    let handler: extern "C" fn(libc::c_int) = on_abort;
    // SAFETY: the handler has the signature of one, and does only what one may.
    unsafe { libc::signal(libc::SIGABRT, handler as libc::sighandler_t) };

    // The usual hook may print a backtrace, and waits for ever if memory runs out while it does.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if system_has_refused() {
            let _ = writeln!(std::io::stderr(), "error: out of memory: {panic}");
            // SAFETY: it may be called at any time.
            unsafe { libc::_exit(2) }
        }
        usual(panic);
    }));
}
