//! How many passes, and how many of their writes, are under way at once.

use std::sync::Arc;

use tokio::sync::Semaphore;

/// Enough to keep an API server busy. Each more would be another connection, with its handshake and its buffers.
const WRITES_AT_ONCE: usize = 32;

/// Passes that may be many or slow wait in lanes of their own, so that none of them delays an expiry or a deletion.
#[derive(Clone, Copy)]
pub enum Lane {
    /// Nothing exists at Lizard for the object yet.
    Starts,
    /// The pass looks into a sandbox, which decides how long that takes.
    Guests,
    Rest,
}

impl Lane {
    pub fn starts_if(is_starting: bool) -> Self {
        if is_starting { Self::Starts } else { Self::Rest }
    }

    /// A start mostly waits for Lizard: at 300 ms for a create, 128 at once allow some 400 a second. A busy API
    /// server shares itself out by requests under way, so the read before each delete needs as many.
    fn passes_at_once(self) -> usize {
        match self {
            Self::Starts | Self::Rest => 128,
            Self::Guests => 32,
        }
    }

    /// Indexed by lane.
    pub(super) fn open_all() -> [Arc<Turns>; 3] {
        [Self::Starts, Self::Guests, Self::Rest].map(|lane| {
            Arc::new(Turns { passes: Semaphore::new(lane.passes_at_once()), writes: Semaphore::new(WRITES_AT_ONCE) })
        })
    }
}

/// The room in one lane. Both are first come, first served.
pub(super) struct Turns {
    pub passes: Semaphore,
    pub writes: Semaphore,
}

impl Turns {
    pub fn is_full(&self) -> bool {
        self.passes.available_permits() == 0
    }
}
