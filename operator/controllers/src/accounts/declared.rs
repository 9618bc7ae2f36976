//! A LizardAccount, with what its controller has found out for the objects that name it.

use std::sync::Arc;

use lizard_crds::LizardAccountSpec;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use crate::{object::Cause, remote::Account};

pub struct DeclaredAccount {
    pub uid: String,
    pub account: Arc<Account>,
    /// Cancelled once the object has gone.
    pub gone: CancellationToken,
    state: Mutex<DeclaredState>,
}

#[derive(Clone, Debug)]
pub struct DeclaredState {
    pub spec: Arc<LizardAccountSpec>,
    pub is_deleting: bool,
    /// Whether its Secret has a key now. If not, the account goes on with the last, for what exists.
    pub has_key: bool,
    /// Whether it has the finalizer, and will keep that until the API server says that nothing uses it.
    pub is_held: bool,
    /// Whether it is this operator's business. One that watches a few namespaces leaves the others' accounts alone.
    pub is_served: bool,
    /// Whether its Secret has to be read again.
    pub is_key_stale: bool,
    /// How the last list of its project ended.
    pub listed: Option<Result<(), Cause>>,
}

impl DeclaredAccount {
    pub fn new(uid: &str, account: Account, spec: LizardAccountSpec) -> Self {
        let state = DeclaredState {
            spec: Arc::new(spec),
            is_deleting: false,
            has_key: false,
            is_held: false,
            is_served: false,
            is_key_stale: true,
            listed: None,
        };
        Self {
            uid: uid.to_owned(),
            account: Arc::new(account),
            gone: CancellationToken::new(),
            state: Mutex::new(state),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, DeclaredState> {
        self.state.lock()
    }
}
