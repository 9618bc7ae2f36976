//! What Lizard has: sandboxes, volumes and snapshots, with all that its API does not show of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use lizard_client::{Sandbox, Snapshot, State, Volume};
use lizard_crds::names::tag;

use super::guest::Inside;

pub struct Machine {
    pub record: Sandbox,
    /// For a fork that the operator asked for: the tags that it would have, if Lizard took any.
    pub forked_for: Option<BTreeMap<String, String>>,
    pub volume: Option<String>,
    pub ports: BTreeSet<u16>,
    /// Until then it is missing from lists, and answers 404.
    pub shows_at: Timestamp,
    /// It is gone at this time or at its deadline, whichever is first.
    pub removed_at: Timestamp,
    /// How long its row outlives it.
    pub lingers: SignedDuration,
    /// What lists show of it in place of its record, and until when.
    pub old_row: Option<(Sandbox, Timestamp)>,
    /// Since when its deadline has stood still.
    pub paused_at: Option<Timestamp>,
    pub crashed_at: Timestamp,
    pub flaw: Option<Flaw>,
    pub inside: Inside,
}

impl Machine {
    pub fn ends_at(&self) -> Timestamp {
        match (self.record.deadline, self.paused_at) {
            (Some(deadline), None) => deadline.min(self.removed_at),
            _ => self.removed_at,
        }
    }

    pub fn dies_at(&self) -> Timestamp {
        self.ends_at().min(self.crashed_at)
    }

    pub fn exists(&self, now: Timestamp) -> bool {
        now < self.ends_at()
    }

    /// Whether it runs, or could be resumed.
    pub fn is_alive(&self, now: Timestamp) -> bool {
        now < self.dies_at()
    }

    pub fn runs(&self, now: Timestamp) -> bool {
        self.exists(now) && self.record.state == State::Running
    }

    pub fn has_flaw(&self) -> bool {
        self.flaw.is_some()
    }

    pub fn fails_to_resume(&self) -> bool {
        self.flaw == Some(Flaw::FailsToResume)
    }

    pub fn is_ours(&self) -> bool {
        self.tag(tag::CLUSTER) == Some("here") && (!self.record.forked || self.forked_for.is_some())
    }

    pub fn tag(&self, key: &str) -> Option<&str> {
        self.forked_for.as_ref().or(self.record.tags.as_ref())?.get(key).map(String::as_str)
    }
}

#[derive(Default)]
pub struct Lizard {
    pub machines: BTreeMap<String, Machine>,
    pub volumes: BTreeMap<String, Volume>,
    pub snapshots: BTreeMap<String, Image>,
    /// The project of each of those, by its id.
    pub projects: BTreeMap<String, &'static str>,
    pub volumes_made: usize,
}

impl Lizard {
    pub fn is_in(&self, project: &str, id: &str) -> bool {
        self.projects.get(id) == Some(&project)
    }
}

/// What is wrong with a sandbox for all its life, the calm included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// As the 501 of a backend that cannot do it.
    RefusesToPause,
    FailsToPause,
    FailsToPauseSilently,
    RefusesToResume,
    FailsToResume,
}

impl Flaw {
    pub const ALL: [Self; 5] = [
        Self::RefusesToPause,
        Self::FailsToPause,
        Self::FailsToPauseSilently,
        Self::RefusesToResume,
        Self::FailsToResume,
    ];
}

pub struct Image {
    pub record: Snapshot,
    /// The sandbox that it was taken of.
    pub original: String,
    pub shows_at: Timestamp,
    pub removed_at: Timestamp,
    pub lingers: SignedDuration,
}

impl Image {
    pub fn exists(&self, now: Timestamp) -> bool {
        now < self.removed_at
    }
}
