//! Which cluster started a sandbox, for when two live clusters have one id: a copied values file, or a clone of etcd.
//!
//! Each leader draws a term, stamps its nonces with it, and records it in its own cluster. A sandbox with our tags, a
//! stamp that is not on record and no object here was started somewhere else:
//!
//! - If that was before this leader began, it may be left over from a cluster that this one is a restore of. It counts
//!   as a sign of another cluster for as long as it runs.
//! - If it was since, it is proof, which is recorded and counts for `--deadline-horizon`.
//!
//! The sweeper deletes only what is on record. On a sign or a proof, `guard` holds back the deletions that could take
//! something from the other cluster. Only `store` does I/O.

pub mod guard;
mod history;
mod stamp;
mod store;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use self::stamp::Stamp;
pub use self::{
    history::History,
    stamp::LeaderTerm,
    store::{HistoryStore, read_history},
};
use lizard_daemon::time::Moment;

use crate::sweeper::Candidate;

/// What a planner or the sweeper knows of this cluster's starts, and of other clusters, in one account.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// `None` in a process that starts nothing.
    pub term: Option<LeaderTerm>,
    pub history: Arc<History>,
    pub survey: Survey,
}

/// What the account's last list of sandboxes showed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Survey {
    /// The first list is under way.
    Pending,
    #[default]
    Alone,
    Found(OtherCluster),
}

/// A sandbox that another cluster started under this cluster's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OtherCluster {
    #[serde(rename = "sandboxID")]
    pub sandbox_id: String,
    /// Whether one of the two is a clone of the other, so that both may have an object for the same sandbox.
    pub is_clone: bool,
    /// Until when it counts as proof. `None` if it is only a sign.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proved_until: Option<Timestamp>,
}

impl Provenance {
    /// The nonce of a start that is planned now.
    pub fn nonce(&self, random: u128, now: Timestamp) -> String {
        let random = format!("{random:032x}");
        match &self.term {
            Some(term) => term.stamp(&random, now),
            None => random,
        }
    }

    /// The other cluster that there is proof of, or a sign.
    pub fn other_cluster(&self, now: Timestamp) -> Option<&OtherCluster> {
        let sign = if let Survey::Found(other) = &self.survey { Some(other) } else { None };
        self.history.other_cluster.as_ref().filter(|other| other.proved_until > Some(now)).or(sign)
    }

    pub fn is_of_this_term(&self, nonce: &str) -> bool {
        Stamp::read(nonce).zip(self.term.as_ref()).is_some_and(|(stamp, own)| stamp.term == own.id)
    }

    /// Whether the sandbox with this nonce may be `other`'s as much as ours. A clone has no claim to what this very
    /// process started.
    pub fn may_share(&self, nonce: &str, other: &OtherCluster) -> bool {
        !self.is_of_this_term(nonce) && (other.is_clone || !self.history.has(nonce))
    }

    /// The best evidence of another cluster among sandboxes that no object here has or had. A proof counts for `memory`.
    pub fn survey<'a>(
        &self,
        unclaimed: impl IntoIterator<Item = &'a Candidate>,
        memory: SignedDuration,
        now: Timestamp,
    ) -> Option<OtherCluster> {
        let foreign = unclaimed.into_iter().filter(|candidate| !self.history.has(&candidate.tags.nonce));
        let evidence = foreign.filter_map(|candidate| {
            let stamp = Stamp::read(&candidate.tags.nonce)?;
            let is_contemporary = self.term.as_ref().is_some_and(|own| stamp.at > own.began);
            let until = stamp.at.min(now).plus(memory);
            let proved_until = (is_contemporary && until > now).then_some(until);
            (proved_until.is_some() || candidate.is_running).then(|| OtherCluster {
                sandbox_id: candidate.id.clone(),
                is_clone: self.history.has_lineage(stamp.lineage),
                proved_until,
            })
        });
        evidence.max_by_key(|other| (other.proved_until, other.is_clone))
    }
}

impl OtherCluster {
    /// What was seen, and what to do about it.
    pub fn explain(&self, cluster_id: &str) -> String {
        let id = &self.sandbox_id;
        let origin = if self.is_clone { "a clone of this cluster, or its original," } else { "another cluster" };
        let seen = format!("sandbox {id} was started by {origin} under the same cluster id, {cluster_id:?}");
        match self.proved_until {
            Some(until) => format!(
                "{seen}. Give one of the two another --cluster-id, or stop its operator. Deletions go on at \
                 {until:.0} at the earliest, once that cluster's sandboxes have ended"
            ),
            None => format!(
                "{seen}. If that cluster is live, give one of the two another --cluster-id. If it has gone, restore \
                 the sandbox's object, delete the sandbox at Lizard, or wait until it ends"
            ),
        }
    }
}
