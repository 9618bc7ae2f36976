//! How many passes, and how many of their writes, are under way at once.

use std::{
    cell::RefCell,
    collections::HashMap,
    rc::Rc,
    sync::{Arc, Weak},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Enough to keep an API server busy. Each more would be another connection, with its handshake and its buffers.
const WRITES_AT_ONCE: usize = 32;
/// In each lane. A start mostly waits for the provider: at 300 ms for a create, so many allow some 400 a second. A busy
/// API server shares itself out by requests under way, so the read before each delete needs as many.
pub const PASSES_PER_NAMESPACE: usize = 128;

/// Passes that may be many or slow wait in lanes of their own, so that none of them delays an expiry or a deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

    /// It is more than one namespace may take, so that a burst in one is no queue for the others. Guests that hang hold
    /// their places for long, so it takes more namespaces to fill that lane.
    fn passes_per_account(self) -> usize {
        match self {
            Self::Starts | Self::Rest => 2 * PASSES_PER_NAMESPACE,
            Self::Guests => 8 * PASSES_PER_NAMESPACE,
        }
    }
}

struct AccountLimits {
    passes: Arc<Semaphore>,
    writes: Semaphore,
}

/// One lane, as the objects of one namespace in one account share it. It is first come, first served.
#[derive(Clone)]
pub struct LaneLimits {
    pub lane: Lane,
    of_namespace: Arc<Semaphore>,
    of_account: Rc<AccountLimits>,
}

/// The right to run one pass, until it is dropped.
pub struct Place {
    _permits: [OwnedSemaphorePermit; 2],
}

impl LaneLimits {
    pub async fn enter(&self) -> Place {
        let take = async |passes: &Arc<Semaphore>| passes.clone().acquire_owned().await.expect("it is never closed");
        Place { _permits: [take(&self.of_namespace).await, take(&self.of_account.passes).await] }
    }

    pub fn try_enter(&self) -> Option<Place> {
        let take = |passes: &Arc<Semaphore>| passes.clone().try_acquire_owned().ok();
        Some(Place { _permits: [take(&self.of_namespace)?, take(&self.of_account.passes)?] })
    }

    pub fn is_full(&self) -> bool {
        self.of_namespace.available_permits() == 0 || self.of_account.passes.available_permits() == 0
    }

    pub fn writes(&self) -> &Semaphore {
        &self.of_account.writes
    }
}

/// Each account has lanes of its own, and each namespace a share of those, so that calls that hang hold up no neighbour.
#[derive(Default)]
pub struct Lanes {
    accounts: RefCell<HashMap<(String, Lane), Rc<AccountLimits>>>,
    /// By account and namespace. One that nobody uses is as good as new, and is forgotten.
    namespaces: RefCell<HashMap<(String, String, Lane), Weak<Semaphore>>>,
}

impl Lanes {
    pub fn limits(&self, account: &str, namespace: &str, lane: Lane) -> LaneLimits {
        let open = || {
            let passes = Arc::new(Semaphore::new(lane.passes_per_account()));
            Rc::new(AccountLimits { passes, writes: Semaphore::new(WRITES_AT_ONCE) })
        };
        let of_account = self.accounts.borrow_mut().entry((account.to_owned(), lane)).or_insert_with(open).clone();

        let (mut namespaces, key) = (self.namespaces.borrow_mut(), (account.to_owned(), namespace.to_owned(), lane));
        let of_namespace = namespaces.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let passes = Arc::new(Semaphore::new(PASSES_PER_NAMESPACE));
            namespaces.retain(|_, passes| passes.strong_count() > 0);
            namespaces.insert(key, Arc::downgrade(&passes));
            passes
        });
        LaneLimits { lane, of_namespace, of_account }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_fills_only_its_share_of_one_lane_and_an_account_only_its_own_lane() {
        let lanes = Lanes::default();
        let fill = |account, namespace, lane| -> Vec<Place> {
            std::iter::from_fn(|| lanes.limits(account, namespace, lane).try_enter()).collect()
        };
        let held = [("a", "one"), ("a", "two"), ("a", "three"), ("b", "one")]
            .map(|(account, namespace)| fill(account, namespace, Lane::Starts));
        assert_eq!(held.each_ref().map(Vec::len), [128, 128, 0, 128]);
        assert_eq!(fill("a", "one", Lane::Rest).len(), 128);

        drop(held);
        lanes.limits("a", "four", Lane::Starts);
        assert_eq!(lanes.namespaces.borrow().len(), 1);
    }
}
