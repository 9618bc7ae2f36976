//! Has glibc give memory back to the kernel. Left alone, it keeps all that a burst or a list once needed.
#![allow(unsafe_code, reason = "neither call has a safe wrapper")]

use std::time::Duration;

const TRIM_INTERVAL: Duration = Duration::from_secs(10);

/// Keeps large blocks in mappings of their own. Otherwise the size from which they get one rises with each that is freed.
pub fn map_large_blocks() {
    // SAFETY: it takes two integers. The size is glibc's own first value, and setting it is what keeps it there.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10) };
}

/// Frees the empty pages in the middle of the heap, for ever.
pub async fn trim() {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        // SAFETY: it takes an integer, and the allocator's own lock.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        let _ = unsafe { libc::malloc_trim(0) };
    }
}
