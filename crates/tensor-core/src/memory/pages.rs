//! Advice to the system and its allocator that spares an output its page faults.

#[inline]
pub(super) fn spare_page_faults<T>(values: &mut [T]) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if size_of_val(values) >= 16 << 10 {
        keep_freed_pages(size_of_val(values));
    }
    #[cfg(target_os = "linux")]
    if size_of_val(values) >= 4 << 20 {
        // A multiple of every page size that Linux uses.
        const PAGE: usize = 64 << 10;
        let start = values.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().wrapping_neg() % PAGE;
        let len = (size_of_val(values) - skipped) / PAGE * PAGE;
        // SAFETY: the range lies inside `values`, and this advice never changes what memory holds.
        // If it is refused, pages stay small.
        unsafe { libc::madvise(start.add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = values;
}

/// glibc gives free memory back to the system once it has twice the largest block that it has seen
/// freed. So with a few outputs alive at once, as in a prefetch, each would be faulted in anew.
/// Freeing one larger block, never touched, lifts that limit unless the user has set it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_freed_pages(bytes: usize) {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    /// glibc takes no notice of blocks above 32 MiB.
    const LARGEST: usize = (32 << 20) - (128 << 10);
    static FREED: AtomicUsize = AtomicUsize::new(0);
    if bytes < LARGEST {
        let block = (8 * bytes).next_power_of_two().min(LARGEST);
        if FREED.load(Relaxed) < block && FREED.fetch_max(block, Relaxed) < block {
            // SAFETY: `free` gets what `malloc` gave, once. A null pointer is allowed.
            unsafe { libc::free(std::hint::black_box(libc::malloc(block))) };
        }
    }
}
