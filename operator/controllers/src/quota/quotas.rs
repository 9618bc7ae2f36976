//! Every namespace's quota: what planners read, and what passes reserve from.

use std::{collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Sandbox, SandboxPolicy};
use lizard_daemon::{
    latch::Latch,
    time::{Moment, seconds},
};
use lizard_runtime::{Cache, Reservation, ReservationOutcome};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{Amounts, Claim, NamespaceQuota, QueuePosition, Rules, StartLog, UsageSummary, Wait};
use crate::{
    object::Object,
    remote::Call,
    settings::Defaults,
    topic::{Topic, Topics},
};

const STATUS_SPACING: SignedDuration = seconds(1);

pub struct Quotas {
    /// The rules of a namespace that has no policy.
    ungoverned: Arc<Rules>,
    is_required: bool,
    /// The operator's, for guessing the size of a Sandbox that has not been planned yet.
    defaults: Defaults,
    /// The namespaces of `--require-policy-in`, and their rules while they have no policy.
    awaiting: HashMap<String, Arc<Rules>>,
    pub(super) namespaces: Mutex<HashMap<String, Entry>>,
    count_again: Notify,
    /// There is something for the ledgers to read or write.
    pub(super) store_again: Notify,
    /// The same for the ledgers of starts.
    pub(super) store_starts: Notify,
    /// Set once each ledger has been read and counted, or has failed to be.
    pub are_known: Latch,
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) quota: NamespaceQuota,
    /// It has to be counted at once.
    pub(super) is_stale: bool,
    /// It has changed, and the count can wait for the counter's next round of all namespaces.
    pub(super) has_changed: bool,
    /// When to count again, should nothing happen before.
    pub(super) due: Option<Timestamp>,
    shown: Option<(UsageSummary, Timestamp)>,
}

/// How soon a change has to be counted.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// A later count might not find what has happened.
    AtOnce,
    /// Until it is counted, what has ended still takes its room and its money. That is no matter while there is plenty of both.
    InTime,
}

/// Room for one action. It is settled when this is dropped, however the pass ends.
pub struct QuotaReservation {
    quotas: Arc<Quotas>,
    namespace: String,
    position: QueuePosition,
    claim: Claim,
    outcome: ReservationOutcome,
}

impl Reservation for QuotaReservation {
    fn set_outcome(&mut self, outcome: ReservationOutcome) {
        self.outcome = outcome;
    }
}

impl Drop for QuotaReservation {
    fn drop(&mut self) {
        self.quotas.amend_with(Urgency::InTime, &self.namespace, |quota| {
            quota.settle(&self.position, &self.claim, self.outcome);
            if self.outcome != ReservationOutcome::Used && quota.queue.starts.is_some() {
                self.quotas.store_starts.notify_one();
            }
            true
        });
    }
}

impl Quotas {
    pub fn new(is_required: bool, required_in: &[String], defaults: Defaults) -> Self {
        let closed = Arc::new(Rules::new(Vec::new(), true));
        Self {
            ungoverned: Arc::new(Rules::new(Vec::new(), is_required)),
            is_required,
            defaults,
            awaiting: required_in.iter().map(|namespace| (namespace.clone(), closed.clone())).collect(),
            namespaces: Mutex::default(),
            count_again: Notify::new(),
            store_again: Notify::new(),
            store_starts: Notify::new(),
            are_known: Latch::default(),
        }
    }

    pub fn rules(&self, namespace: &str) -> Arc<Rules> {
        let without_policy = self.awaiting.get(namespace).unwrap_or(&self.ungoverned);
        self.namespaces.lock().get(namespace).map_or(without_policy, |entry| entry.quota.rules()).clone()
    }

    pub fn summary(&self, namespace: &str) -> Option<UsageSummary> {
        self.namespaces.lock().get(namespace)?.shown.clone().map(|(summary, _)| summary)
    }

    /// Changes a namespace's quota, if it has any. If `change` says so, it is counted again.
    pub fn amend(&self, namespace: &str, change: impl FnOnce(&mut NamespaceQuota) -> bool) {
        self.amend_with(Urgency::AtOnce, namespace, change);
    }

    fn amend_with(&self, urgency: Urgency, namespace: &str, change: impl FnOnce(&mut NamespaceQuota) -> bool) {
        if let Some(entry) = self.namespaces.lock().get_mut(namespace)
            && change(&mut entry.quota)
        {
            let can_wait = urgency == Urgency::InTime && entry.quota.has_plenty();
            let flag = if can_wait { &mut entry.has_changed } else { &mut entry.is_stale };
            if !std::mem::replace(flag, true) {
                self.count_again.notify_one();
            }
        }
    }

    pub fn map<T>(&self, read: impl Fn(&str, &NamespaceQuota) -> Option<T>) -> Vec<T> {
        self.namespaces.lock().iter().filter_map(|(namespace, entry)| read(namespace, &entry.quota)).collect()
    }

    /// Has a namespace's usage counted again in time, since a Volume or a snapshot in it has changed.
    pub fn mark_changed(&self, namespace: &str) {
        self.amend_with(Urgency::InTime, namespace, |_| true);
    }

    /// The same for a Sandbox, which the next count then reads.
    pub fn sandbox_changed(&self, object: &Object<Sandbox>, urgency: Urgency) {
        self.amend_with(urgency, object.namespace(), |quota| {
            quota.note_change(object.name());
            true
        });
    }

    /// Has every namespace's usage counted again from nothing, as after a list from Lizard.
    pub fn mark_all_stale(&self) {
        for entry in self.namespaces.lock().values_mut() {
            (entry.is_stale, entry.quota.last_count) = (true, None);
        }
        self.count_again.notify_one();
    }

    /// Waits until some namespace may have to be counted again.
    pub async fn changed(&self) {
        self.count_again.notified().await;
    }

    pub fn reserve(
        self: &Arc<Self>,
        namespace: &str,
        position: QueuePosition,
        claim: &Claim,
        call: Call,
    ) -> Result<QuotaReservation, Wait> {
        let mut outcome = Ok(());
        self.amend_with(Urgency::InTime, namespace, |quota| {
            outcome = quota.reserve(position.clone(), claim, call);
            true
        });
        let namespace = namespace.to_owned();
        let claim = claim.clone();
        outcome.map(|()| QuotaReservation {
            quotas: self.clone(),
            namespace,
            position,
            claim,
            outcome: ReservationOutcome::Unused,
        })
    }

    pub fn leave(&self, namespace: &str, position: impl FnOnce() -> QueuePosition) {
        self.amend_with(Urgency::InTime, namespace, |quota| quota.queue.leave(&position()));
    }

    /// Keeps a Sandbox's position until its next pass, which must follow.
    pub fn expect(&self, object: &Object<Sandbox>) {
        let is_off = object.status.sandbox_id.is_none() || object.status.pause_time.is_some();
        let is_waiting = is_off
            && object.status.sleep_time.is_none()
            && object.spec.as_ref().is_ok_and(|spec| spec.paused != Some(true));
        self.amend(object.namespace(), |quota| {
            if is_waiting && object.status.completion_time.is_none() {
                let start = if object.status.sandbox_id.is_none() { Amounts::START } else { Amounts::default() };
                quota.queue.expect(QueuePosition::of(object), self.likely_amounts(object, quota.rules()).plus(start));
            }
            false
        });
    }

    /// Keeps the room of a Sandbox that is being replaced for its next sandbox, or ceases to.
    pub fn keep_room(&self, object: &Object<Sandbox>, is_kept: bool) {
        self.amend(object.namespace(), |quota| {
            let amounts = is_kept.then(|| self.likely_amounts(object, quota.rules()).plus(Amounts::START));
            quota.queue.keep_for_successor(object.uid(), amounts);
            !is_kept
        });
    }

    fn likely_amounts(&self, object: &Object<Sandbox>, rules: &Rules) -> Amounts {
        let size = object.spec.as_ref().ok().and_then(|spec| spec.size.clone()).or(object.status.size.clone());
        Amounts::sandbox(&size.unwrap_or_else(|| rules.defaults(&self.defaults).size))
    }

    /// Takes in all of a namespace's policies. [`Self::announce_rules`] has to follow.
    pub fn set_policies(&self, namespace: &str, policies: &[Arc<Object<SandboxPolicy>>]) {
        let specs = policies.iter().map(|policy| (policy.name().to_owned(), policy.spec.clone().ok())).collect();
        let rules = Rules::new(specs, self.is_required);
        if rules.govern() {
            self.namespaces.lock().entry(namespace.to_owned()).or_default().quota.set_rules(rules);
        } else {
            self.namespaces.lock().remove(namespace);
        }
        self.amend(namespace, |_| true);
        self.store_again.notify_one();
        self.store_starts.notify_one();
    }

    /// Wakes every object in a namespace. What the old rules held back may now want room, and is to have it in order.
    pub fn announce_rules(&self, namespace: &str, sandboxes: &Cache<Object<Sandbox>>, topics: &Topics) {
        for sandbox in sandboxes.in_namespace(namespace) {
            self.expect(&sandbox);
        }
        topics.announce(&Topic::Rules(namespace.to_owned()));
    }
}

impl Entry {
    /// Follows a count. Says whether the policies' status has something new to show.
    pub(super) fn show(&mut self, now: Timestamp) -> bool {
        let summary = self.quota.summary();
        let rules = self.quota.rules();
        (self.is_stale, self.has_changed) = (false, false);
        let next_turn = self.quota.meter.as_ref().map(|meter| meter.next_turn(rules.budgets()));
        self.due = next_turn.into_iter().chain(self.quota.queue.starts.as_ref().and_then(StartLog::next_expiry)).min();
        match self.shown.as_ref().map(|(shown, at)| (shown, at.plus(STATUS_SPACING))) {
            Some((shown, _)) if *shown == summary => false,
            Some((_, allowed)) if now < allowed => {
                self.due = self.due.into_iter().chain([allowed]).min();
                false
            }
            _ => {
                self.shown = Some((summary, now));
                true
            }
        }
    }
}
