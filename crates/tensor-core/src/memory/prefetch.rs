//! Asking for scattered memory before it is needed.

use super::CACHE_LINE;

/// The most bytes that [`prefetch_start`] asks for.
pub(crate) const PREFETCHED: usize = 512;

/// Asks for the cache line of `values[index]`, to be read soon. Any index is harmless.
#[inline(always)]
pub fn prefetch<T>(values: &[T], index: usize) {
    prefetch_address(values.as_ptr().wrapping_add(index).cast());
}

#[inline(always)]
fn prefetch_address(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault, and every x86-64 CPU has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for all of a short slice. A long one is read at full speed once its start has arrived.
#[inline(always)]
pub fn prefetch_start<T>(values: &[T]) {
    let (start, bytes) = (
        values.as_ptr().cast::<u8>(),
        size_of_val(values).min(PREFETCHED),
    );
    let mut offset = 0;
    while offset < bytes {
        prefetch_address(start.wrapping_add(offset));
        offset += CACHE_LINE;
    }
    // Slices seldom start on a line, so most reach into one more.
    prefetch_address(start.wrapping_add(bytes.saturating_sub(1)));
}

/// The same items, with `warm` called on each some way before it is reached. A burst of all the
/// prefetches at once would have the CPU drop most.
#[inline(always)]
pub fn look_ahead<I: ExactSizeIterator + Clone>(
    items: I,
    warm: impl Fn(I::Item) + Clone,
) -> impl ExactSizeIterator<Item = I::Item> + Clone {
    const AHEAD: usize = 16;
    let mut ahead = items.clone();
    ahead.by_ref().take(AHEAD).for_each(&warm);
    items.inspect(move |_| ahead.next().into_iter().for_each(&warm))
}
