//! What this cluster's history and an account's last list say of other clusters. No I/O happens here.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::Moment;

use super::{History, LeaderTerm, OtherCluster, stamp::Stamp};
use crate::ownership::TaggedSandbox;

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
        unclaimed: impl IntoIterator<Item = &'a TaggedSandbox>,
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
