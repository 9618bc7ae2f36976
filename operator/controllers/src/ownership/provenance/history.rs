//! What a cluster records of the sandboxes that its leaders have started. No I/O happens here.
//!
//! A term is recorded with the time of its latest start, and never ahead of that. A clone of etcd inherits the term of a
//! leader that goes on leading the original, and that time is how the clone tells what was started after the copy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use lizard_crds::naming::digest;
use serde::{Deserialize, Serialize};

use super::{Forks, LeaderTerm, OtherCluster, stamp::Stamp};

/// How many terms, and how many single nonces, are kept. Forgetting one only keeps the sweeper from deleting its orphans.
const MOST_ENTRIES: usize = 200;

/// It is stored as JSON. Fields may be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct History {
    /// By the term's id.
    terms: BTreeMap<String, RecordedTerm>,
    /// The digests of nonces that were sent from here though no term accounts for them, and when. A create that is
    /// repeated takes its nonce from the intent, which may be older than stamps, or written by a tenant.
    nonces: BTreeMap<String, Timestamp>,
    /// The latest proof that another cluster is at work under this cluster's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_cluster: Option<OtherCluster>,
    #[serde(skip_serializing_if = "Forks::is_empty")]
    pub forks: Forks,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordedTerm {
    lineage: String,
    last_start: Timestamp,
}

impl History {
    /// The term of a process that begins to lead. It enters the history with its first start.
    pub fn next_term(&self, random: u64, now: Timestamp) -> LeaderTerm {
        let id = format!("{random:016x}");
        let latest = self.terms.values().max_by_key(|term| term.last_start);
        LeaderTerm { lineage: latest.map_or(&id, |term| &term.lineage).clone(), id, began: now }
    }

    /// Whether a leader of this cluster has sent a create with this nonce.
    pub fn has(&self, nonce: &str) -> bool {
        let is_in_term = |stamp: Stamp| self.terms.get(stamp.term).is_some_and(|term| stamp.at <= term.last_start);
        Stamp::read(nonce).is_some_and(is_in_term) || self.nonces.contains_key(&digest(&[nonce], 16))
    }

    pub fn has_lineage(&self, lineage: &str) -> bool {
        self.terms.values().any(|term| term.lineage == lineage)
    }

    /// Takes in that the leader of `term` sends a create with this nonce.
    pub fn record(&mut self, nonce: &str, term: &LeaderTerm, now: Timestamp) {
        match Stamp::read(nonce) {
            _ if self.has(nonce) => return,
            Some(stamp) if stamp.term == term.id && stamp.at <= now => {
                let recorded = RecordedTerm { lineage: term.lineage.clone(), last_start: stamp.at };
                self.terms.insert(term.id.clone(), recorded);
            }
            _ => drop(self.nonces.insert(digest(&[nonce], 16), now)),
        }
        self.forget_oldest();
    }

    /// Takes in a proof of another cluster, unless a later one is known.
    pub fn note(&mut self, other: OtherCluster) {
        if self.other_cluster.as_ref().is_none_or(|recorded| recorded.proved_until < other.proved_until) {
            self.other_cluster = Some(other);
        }
    }

    /// Takes in what another process of this cluster has recorded, but for its forks, which have a merge of their own.
    pub fn merge(&mut self, stored: Self) {
        for (id, term) in stored.terms {
            if self.terms.get(&id).is_none_or(|recorded| recorded.last_start < term.last_start) {
                self.terms.insert(id, term);
            }
        }
        self.nonces.extend(stored.nonces);
        if let Some(other) = stored.other_cluster {
            self.note(other);
        }
        self.forget_oldest();
    }

    fn forget_oldest(&mut self) {
        keep_latest(&mut self.terms, |term| term.last_start);
        keep_latest(&mut self.nonces, |sent| *sent);
    }
}

fn keep_latest<T>(entries: &mut BTreeMap<String, T>, time: impl Fn(&T) -> Timestamp) {
    if entries.len() > MOST_ENTRIES {
        let mut all: Vec<_> = std::mem::take(entries).into_iter().collect();
        all.sort_by_key(|(_, entry)| std::cmp::Reverse(time(entry)));
        entries.extend(all.into_iter().take(MOST_ENTRIES));
    }
}
