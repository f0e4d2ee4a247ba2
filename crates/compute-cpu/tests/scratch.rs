//! The working memory of a matmul, as a global allocator of this program's own counts it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use compute_core::op::Matmul;
use compute_core::{DType, Result, TensorSpec};

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn half_weights_are_never_converted_whole() -> Result<()> {
    const SIDE: usize = 4096;
    let device = compute_cpu::device()?;
    let one_thread = rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .build()
        .unwrap();
    let weights = TensorSpec::contiguous(DType::BF16, &[SIDE, SIDE])?;
    let transposed = TensorSpec::new(DType::BF16, weights.layout().transpose(0, 1)?);
    let b = device.alloc(weights.buffer_size())?;
    for (m, layout) in [
        (1, weights),
        (1, transposed),
        (48, weights),
        (48, transposed),
    ] {
        let rows = TensorSpec::contiguous(DType::BF16, &[m, SIDE])?;
        let op = Matmul::new(rows, layout, rows)?.into();
        let (a, y) = (
            device.alloc(rows.buffer_size())?,
            device.alloc(rows.buffer_size())?,
        );
        let before = ALLOCATED.load(Ordering::Relaxed);
        one_thread.install(|| device.run(&op, &[&a, &b], &[&y]))?;
        let extra = ALLOCATED.load(Ordering::Relaxed) - before;
        assert!(
            extra < weights.buffer_size() / 8,
            "{op} allocated {extra} bytes"
        );
    }
    Ok(())
}
