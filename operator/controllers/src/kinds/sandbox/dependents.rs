//! The objects that need a sandbox awake, although no call reaches it.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{ExposedPort, Sandbox, SandboxSnapshot, names::condition};
use lizard_daemon::time::Moment;

use crate::{
    object::{Kind, Object},
    ownership::sandbox::Intent,
};

/// A snapshot or a fork may wait for ever, for room or for a sandbox that does not become Ready.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// Lizard may fail for ever to close a port.
const LONGEST_CLOSE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependent {
    /// A sentence for the Sandbox's status.
    pub explanation: String,
    pub since: Timestamp,
    pub until: Timestamp,
}

impl Dependent {
    /// Requests to Lizard's own URL cannot be seen, and would not wake it.
    pub fn of_port(port: &Object<ExposedPort>) -> Option<Self> {
        if let Some(deleted) = &port.meta.deletion_timestamp {
            // Lizard closes a port only in a sandbox that runs, and the next wake may be months away.
            let explanation = format!("ExposedPort {:?} keeps it awake until the port is closed", port.name());
            let closing = Self { explanation, since: deleted.0, until: deleted.0.plus(LONGEST_CLOSE) };
            return port.has_finalizer().then_some(closing);
        }
        // The traffic of `kubectl lizard port-forward` goes through the gateway, which sees it.
        let is_forwarded = port.meta.owner_references.iter().flatten().any(|owner| owner.kind == "SandboxSession");
        if port.spec.as_ref().ok()?.route.is_some() || is_forwarded || port.cause(condition::STALLED).is_some() {
            return None;
        }
        let explanation = format!("ExposedPort {:?} has no route, and so keeps it awake", port.name());
        Some(Self { explanation, since: created(port), until: Timestamp::MAX })
    }

    /// Lizard copies only a sandbox that runs.
    pub fn of_snapshot(snapshot: &Object<SandboxSnapshot>) -> Option<Self> {
        let is_settled =
            [condition::READY, condition::STALLED].into_iter().any(|condition| snapshot.cause(condition).is_some());
        if is_settled || snapshot.is_deleting() {
            return None;
        }
        let explanation = format!("SandboxSnapshot {:?} keeps it awake until it is made", snapshot.name());
        Some(Self { explanation, since: created(snapshot), until: created(snapshot).plus(LONGEST_WAIT) })
    }

    /// Lizard forks only a sandbox that runs. A fork that is started again needs it anew.
    pub fn of_fork(fork: &Object<Sandbox>) -> Option<Self> {
        fork.fork_of()?;
        let summary = &fork.status.summary;
        let waiting = summary.holding(condition::RECONCILING);
        if fork.is_deleting() || (waiting.is_none() && !summary.conditions.is_empty()) {
            return None;
        }
        let is_replaced =
            || Intent::read(fork).ok().flatten().is_some_and(|intent| fork.replacement_asked_for(&intent).is_some());
        if fork.status.sandbox_id.is_some() && !is_replaced() {
            return None;
        }
        let since = waiting.map_or_else(|| created(fork), |condition| condition.last_transition_time);
        let explanation = format!("Sandbox {:?} keeps it awake until it has been forked from it", fork.name());
        Some(Self { explanation, since, until: since.plus(LONGEST_WAIT) })
    }
}

fn created<K: Kind>(object: &Object<K>) -> Timestamp {
    object.meta.creation_timestamp.as_ref().map_or(Timestamp::MIN, |time| time.0)
}

/// The name of the Sandbox that a snapshot is of. The cache is indexed by it.
pub fn snapshot_source(snapshot: &Object<SandboxSnapshot>) -> Vec<String> {
    snapshot.spec.iter().map(|spec| spec.sandbox_ref.name.clone()).collect()
}
