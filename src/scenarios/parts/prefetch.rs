//! Asks the CPU to fetch memory into its cache, and does not wait for it.
#![allow(unsafe_code)]

const CACHE_LINE: usize = 64;

#[inline]
pub fn prefetch<T>(items: &[T]) {
    prefetch_from(items.as_ptr(), items.len());
}

#[inline(always)]
pub fn prefetch_from<T>(start: *const T, count: usize) {
    for line in 0..(count * size_of::<T>()).div_ceil(CACHE_LINE) {
        let address = start.cast::<i8>().wrapping_add(line * CACHE_LINE);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address is harmless.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address)
        };
        #[cfg(not(target_arch = "x86_64"))]
        let _ = address;
    }
}
