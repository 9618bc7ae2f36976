//! A listed sandbox whose tags say that it is ours.

use jiff::Timestamp;
use lizard_client::State;
use lizard_daemon::cluster::Scope;

use crate::remote::{RemoteSandbox, Tags};

/// A sandbox with our tags.
#[derive(Clone, Debug, PartialEq)]
pub struct TaggedSandbox {
    pub id: String,
    pub tags: Tags,
    pub started_at: Option<Timestamp>,
    /// Whether it is on its way to a deadline: neither paused nor over.
    pub is_running: bool,
}

impl TaggedSandbox {
    /// `None` unless its tags name this cluster id and one of these scopes.
    pub fn of(remote: &RemoteSandbox, cluster_id: &str, scopes: &[Scope]) -> Option<Self> {
        let tags = remote.tags().filter(|tags| tags.cluster == cluster_id)?;
        scopes.iter().any(|scope| scope.covers(&tags.namespace)).then(|| Self {
            id: remote.sandbox.id.to_string(),
            tags: tags.clone(),
            started_at: remote.sandbox.started_at,
            is_running: !matches!(remote.sandbox.state, State::Paused | State::Ended(_)),
        })
    }
}
