//! What all transfers share, so that their memory has one bound however many there are: about 45 MiB.
//!
//! Each is first come, first served, and is taken for one part at a time. So a large output holds up no other for long.

use tokio::sync::{Semaphore, SemaphorePermit};

/// Each is a connection to Lizard, with its buffers.
const CALLS_AT_ONCE: usize = 64;
/// Each has up to 8 MiB.
const LARGE_PARTS_AT_ONCE: usize = 4;
/// Small files have room of their own, and so never wait behind large ones.
const LARGEST_SMALL_FILE: u64 = 1 << 20;
const KIB_FOR_SMALL_FILES: u32 = 8 << 10;
/// What even an empty file needs, for its connection to the store.
const LEAST_KIB: u32 = 128;
/// A Secret is in memory as bytes and as JSON, both as it is sent and as it comes back.
const COPIES_OF_A_SECRET: u64 = 5;

pub struct Limits {
    calls: Semaphore,
    large: Semaphore,
    small: Semaphore,
}

/// It is given back when it is dropped. No semaphore here is ever closed, so there always is one.
pub type Room<'a> = Option<SemaphorePermit<'a>>;

impl Default for Limits {
    fn default() -> Self {
        Self {
            calls: Semaphore::new(CALLS_AT_ONCE),
            large: Semaphore::new(LARGE_PARTS_AT_ONCE),
            small: Semaphore::new(KIB_FOR_SMALL_FILES as usize),
        }
    }
}

impl Limits {
    pub async fn for_call(&self) -> Room<'_> {
        self.calls.acquire().await.ok()
    }

    pub async fn for_part(&self, bytes: u64) -> Room<'_> {
        if bytes > LARGEST_SMALL_FILE { self.large.acquire().await.ok() } else { self.among_small(bytes).await }
    }

    pub async fn for_secret(&self, bytes: u64) -> Room<'_> {
        self.among_small(bytes * COPIES_OF_A_SECRET).await
    }

    async fn among_small(&self, bytes: u64) -> Room<'_> {
        let kib = u32::try_from(bytes >> 10).unwrap_or(u32::MAX).clamp(LEAST_KIB, KIB_FOR_SMALL_FILES);
        self.small.acquire_many(kib).await.ok()
    }
}
