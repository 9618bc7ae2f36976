//! How many passes, and how many of their writes, are under way at once.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use tokio::sync::Semaphore;

/// Enough to keep an API server busy. Each more would be another connection, with its handshake and its buffers.
const WRITES_AT_ONCE: usize = 32;

/// Passes that may be many or slow wait in lanes of their own, so that none of them delays an expiry or a deletion.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Nothing has been created for the object yet.
    Starts,
    /// The pass waits for a workload that the user controls, and that may be slow.
    Guests,
    Rest,
}

impl Lane {
    pub fn starts_if(is_starting: bool) -> Self {
        if is_starting { Self::Starts } else { Self::Rest }
    }

    /// A start mostly waits for the provider: at 300 ms for a create, 128 at once allow some 400 a second. A busy API
    /// server shares itself out by requests under way, so the read before each delete needs as many.
    fn passes_at_once(self) -> usize {
        match self {
            Self::Starts | Self::Rest => 128,
            Self::Guests => 32,
        }
    }
}

/// How much may be under way in one lane. Both are first come, first served.
pub struct LaneLimits {
    pub passes: Semaphore,
    pub writes: Semaphore,
}

impl LaneLimits {
    pub fn is_full(&self) -> bool {
        self.passes.available_permits() == 0
    }
}

/// Each tenant has lanes of its own, so that one whose calls hang fills no other's.
#[derive(Default)]
pub struct Lanes(RefCell<HashMap<(String, Lane), Rc<LaneLimits>>>);

impl Lanes {
    pub fn limits(&self, tenant: String, lane: Lane) -> Rc<LaneLimits> {
        let open =
            || LaneLimits { passes: Semaphore::new(lane.passes_at_once()), writes: Semaphore::new(WRITES_AT_ONCE) };
        self.0.borrow_mut().entry((tenant, lane)).or_insert_with(|| Rc::new(open())).clone()
    }
}
