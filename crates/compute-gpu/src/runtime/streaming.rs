//! A host copy whose stores go straight to memory.
//!
//! `memcpy` does that only for sizes far above one chunk, though a whole transfer is that large.

/// Copies `size` bytes; a whole chunk goes past the caches.
///
/// On an H100's host that took uploads of 256 MiB from 21 to 32 GB/s, and downloads from 20 to 21.
/// Downloads of half a MiB were slower with it.
///
/// # Safety
/// That of [`std::ptr::copy_nonoverlapping`].
pub(super) unsafe fn copy(from: *const u8, to: *mut u8, size: usize) {
    #[cfg(target_arch = "x86_64")]
    if size >= 1 << 20 {
        // SAFETY: the contract is the same.
        return unsafe { past_the_caches(from, to, size) };
    }
    // SAFETY: the contract is the same.
    unsafe { to.copy_from_nonoverlapping(from, size) }
}

/// # Safety
/// That of [`copy`].
#[cfg(target_arch = "x86_64")]
unsafe fn past_the_caches(from: *const u8, to: *mut u8, size: usize) {
    use std::arch::x86_64::{__m128i, _MM_HINT_T1, _mm_prefetch, _mm_sfence, _mm_stream_si128};
    const LINE: usize = 64;
    const PAGE: usize = 4096;

    let head = to.align_offset(LINE).min(size);
    let tail = size - (size - head) % LINE;
    // SAFETY: the three parts cover `size` bytes, and each line of the target is aligned. SSE2 is
    // part of x86-64, a prefetch cannot fault, and the fence orders the stores before later ones.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for offset in (head..tail).step_by(LINE) {
            // The processor's own prefetcher stops at the end of each page.
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(offset + PAGE).cast());
            let line = from.add(offset).cast::<[__m128i; 4]>().read_unaligned();
            for (index, part) in line.into_iter().enumerate() {
                _mm_stream_si128(to.add(offset).cast::<__m128i>().add(index), part);
            }
        }
        _mm_sfence();
        to.add(tail)
            .copy_from_nonoverlapping(from.add(tail), size - tail);
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    #[test]
    fn every_alignment_and_length_is_copied_exactly() {
        let source: Vec<u8> = (1..=255).collect();
        for (start, size) in (0..64).flat_map(|start| (0..200).map(move |size| (start, size))) {
            let (mut target, mut expected) = ([0; 300], [0; 300]);
            expected[start..][..size].copy_from_slice(&source[3..][..size]);
            // SAFETY: both ranges lie inside their own arrays.
            unsafe {
                super::past_the_caches(source[3..].as_ptr(), target[start..].as_mut_ptr(), size)
            };
            assert_eq!(target, expected, "{size} bytes at {start}");
        }
    }
}
