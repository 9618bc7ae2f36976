//! What the promises remember of a run, and the first that was broken.

use std::collections::{BTreeMap, BTreeSet};

use lizard_crds::SandboxStatus;

use super::serving::ServingAudit;

#[derive(Default)]
pub struct Audit {
    pub broken: Option<String>,
    /// After any of these three the finalizer alone cannot be asked to leave nothing: the sweeper has to.
    pub was_tampered_with: bool,
    pub has_frozen: bool,
    pub was_restored: bool,
    pub has_had_rivals: bool,
    pub has_crashed: bool,
    pub was_resumed_by_hand: bool,
    pub writes: usize,
    pub pauses: usize,
    pub resumes: usize,
    pub renewals: usize,
    pub serving: ServingAudit,
    /// By UID.
    pub histories: BTreeMap<String, SandboxHistory>,
    /// The sandbox that each start has run steps in, by nonce.
    pub workplaces: BTreeMap<String, String>,
    /// The sandboxes whose output has reached a Secret.
    pub saved_outputs: BTreeSet<String>,
    /// The sandboxes whose `outputs` have been saved, all of them.
    pub saved_results: BTreeSet<String>,
    /// The sandboxes whose time or job has ended.
    pub due: BTreeSet<String>,
    /// The snapshot or volume that each object has bound, by UID.
    pub bindings: BTreeMap<String, String>,
    /// The nonces of starts whose finalizer has gone.
    pub closed_starts: BTreeSet<String>,
    /// The UIDs of restored objects that had something at Lizard.
    pub heirs: BTreeSet<String>,
    pub retained: BTreeSet<String>,
    pub port_requests: usize,
    pub last_port_request: usize,
    /// Lizard cannot list ports, so when a request overtakes an earlier one, nothing can put that right.
    pub have_port_requests_crossed: bool,
    /// The nonces of the creates that this cluster has sent.
    pub started: BTreeSet<String>,
    pub deletions: Vec<Deletion>,
    pub batch: super::batch::BatchAudit,
}

impl Audit {
    pub fn require(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.broken.get_or_insert_with(otherwise);
        }
    }

    pub fn finalizers_suffice(&self) -> bool {
        !(self.was_tampered_with || self.has_frozen || self.was_restored)
    }

    /// Each of these can start something that no intent and no reservation tells of.
    pub fn is_every_start_on_record(&self) -> bool {
        let has_lost_intents = self.was_restored || self.was_tampered_with && self.has_crashed;
        !(self.has_frozen || self.has_had_rivals || self.was_resumed_by_hand || has_lost_intents)
    }

    /// A user's edit has earned the object another start.
    pub fn allow_another_start(&mut self, uid: &str) {
        self.heirs.remove(uid);
        self.bindings.remove(uid);
        self.histories.entry(uid.to_owned()).or_default().may_start_again = true;
    }

    pub fn power_request_sent(&mut self, is_pause: bool) {
        *if is_pause { &mut self.pauses } else { &mut self.resumes } += 1;
    }

    pub fn port_request_sent(&mut self) -> usize {
        self.port_requests += 1;
        self.port_requests
    }

    pub fn port_request_arrived(&mut self, order: usize) {
        self.have_port_requests_crossed |= order < std::mem::replace(&mut self.last_port_request, order);
    }

    pub fn bind(&mut self, uid: &str, id: &str, promise: u8) {
        let first = self.bindings.entry(uid.to_owned()).or_insert_with(|| id.to_owned()).clone();
        self.require(first == id, || format!("{promise}: an object bound {first}, and then {id}"));
    }
}

/// What has happened to one object.
#[derive(Default)]
pub struct SandboxHistory {
    /// Its status, the last time that it had a sandbox of its own.
    pub bound: Option<SandboxStatus>,
    /// The exit code that the operator has seen in that sandbox.
    pub result: Option<u8>,
    /// A user has asked for another start since the last binding.
    pub may_start_again: bool,
    /// It has had `restartPolicy: Always`.
    pub may_restart: bool,
    /// It had finished before it was restored.
    pub had_finished: bool,
}

/// A delete of a sandbox or a volume, with what the operator knew when it sent that.
pub struct Deletion {
    pub id: String,
    pub knew_of_other_cluster: bool,
    pub knew_of_clone: bool,
}
