//! Hints to the caches.

use super::vector::Vector;

pub(crate) const CACHE_LINE: usize = 64;

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for the vector at `address`, and moves on to the next.
#[inline(always)]
pub(crate) fn prefetch_vector<V: Vector>(address: &mut *const f32) {
    for line in 0..V::LANES.div_ceil(16) {
        prefetch(address.wrapping_add(16 * line));
    }
    *address = address.wrapping_add(V::LANES);
}

#[inline(always)]
pub(crate) fn finish_uncached_stores() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
