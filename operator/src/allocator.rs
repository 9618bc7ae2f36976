//! Tunes glibc's allocator, which left alone keeps all that a burst or a list once needed.
#![allow(unsafe_code, reason = "neither call has a safe wrapper")]

use std::time::Duration;

/// Each list of a large fleet needs a quarter more memory for a moment.
const TRIM_INTERVAL: Duration = Duration::from_secs(2);

/// Has each small block join its free neighbours at once. Kept apart, they pin pages, and each large block has to sweep them up.
pub fn merge_small_blocks() {
    // SAFETY: it takes two integers.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = unsafe { libc::mallopt(libc::M_MXFAST, 0) };
}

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
