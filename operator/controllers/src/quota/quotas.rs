//! Keeps every namespace's [`Books`]: takes the censuses, and wakes those whose turn has come.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::Sandbox;
use lizard_daemon::time::{Moment, seconds};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{Amounts, Books, Claim, Inventory, Objects, Outcome, Place, Rules, Survey, Wait, books::Standing};
use crate::{
    account::Call,
    context::Context,
    runner::{Object, Topic},
};

/// Censuses take at most a tenth of a core, however fast things change.
const LEAST_REST: Duration = Duration::from_millis(25);
const REST_PER_WORK: u32 = 9;
const STATUS_SPACING: SignedDuration = seconds(1);

pub struct Policies {
    /// The rules of a namespace that has no policy.
    ungoverned: Arc<Rules>,
    is_required: bool,
    /// The namespaces of `--require-policy-in`, and their rules while they have no policy.
    awaiting: HashMap<String, Arc<Rules>>,
    namespaces: Mutex<HashMap<String, Entry>>,
    count_again: Notify,
    /// There is something for the ledgers to read or write.
    pub(super) store_again: Notify,
    /// Cancelled once each budget's ledger has been read and counted, or has failed to be.
    pub are_known: CancellationToken,
}

#[derive(Default)]
struct Entry {
    books: Books,
    is_stale: bool,
    /// When to count again, should nothing happen before.
    due: Option<Timestamp>,
    shown: Option<(Standing, Timestamp)>,
}

/// Room for one action. It is settled when this is dropped, however the pass ends.
pub struct Reservation<'a> {
    policies: &'a Policies,
    namespace: String,
    place: Place,
    claim: Claim,
    pub outcome: Outcome,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.policies.amend(&self.namespace, |books| {
            books.settle(&self.place, &self.claim, self.outcome);
            true
        });
    }
}

impl Policies {
    pub fn new(is_required: bool, required_in: &[String]) -> Self {
        let closed = Arc::new(Rules::new(Vec::new(), true));
        Self {
            ungoverned: Arc::new(Rules::new(Vec::new(), is_required)),
            is_required,
            awaiting: required_in.iter().map(|namespace| (namespace.clone(), closed.clone())).collect(),
            namespaces: Mutex::default(),
            count_again: Notify::new(),
            store_again: Notify::new(),
            are_known: CancellationToken::new(),
        }
    }

    pub fn rules(&self, namespace: &str) -> Arc<Rules> {
        let without_policy = self.awaiting.get(namespace).unwrap_or(&self.ungoverned);
        self.namespaces.lock().get(namespace).map_or(without_policy, |entry| entry.books.rules()).clone()
    }

    pub(super) fn standing(&self, namespace: &str) -> Option<Standing> {
        self.namespaces.lock().get(namespace)?.shown.clone().map(|(standing, _)| standing)
    }

    /// Changes a namespace's books, if it has any. If `change` says so, it is counted again.
    pub(super) fn amend(&self, namespace: &str, change: impl FnOnce(&mut Books) -> bool) {
        if let Some(entry) = self.namespaces.lock().get_mut(namespace)
            && change(&mut entry.books)
        {
            entry.is_stale = true;
            self.count_again.notify_one();
        }
    }

    pub(super) fn map<T>(&self, read: impl Fn(&str, &Books) -> Option<T>) -> Vec<T> {
        self.namespaces.lock().iter().filter_map(|(namespace, entry)| read(namespace, &entry.books)).collect()
    }

    /// Something that counts may have changed there.
    pub fn stir(&self, namespace: &str) {
        self.amend(namespace, |_| true);
    }

    /// Lizard has been listed.
    pub fn stir_all(&self) {
        self.namespaces.lock().values_mut().for_each(|entry| entry.is_stale = true);
        self.count_again.notify_one();
    }

    pub fn reserve(&self, namespace: &str, place: Place, claim: &Claim, call: Call) -> Result<Reservation<'_>, Wait> {
        let mut outcome = Ok(());
        self.amend(namespace, |books| {
            outcome = books.reserve(place.clone(), claim, call);
            true
        });
        let (namespace, claim) = (namespace.to_owned(), claim.clone());
        outcome.map(|()| Reservation { policies: self, namespace, place, claim, outcome: Outcome::Unused })
    }

    pub fn leave(&self, namespace: &str, place: impl FnOnce() -> Place) {
        self.amend(namespace, |books| books.room.leave(&place()));
    }

    /// Keeps a Sandbox's place until its next pass, which must follow.
    pub fn expect(&self, context: &Context, object: &Object<Sandbox>) {
        let is_off = object.status.sandbox_id.is_none() || object.status.pause_time.is_some();
        let is_waiting = is_off && object.spec.as_ref().is_ok_and(|spec| spec.paused != Some(true));
        self.amend(object.namespace(), |books| {
            if is_waiting && object.status.completion_time.is_none() {
                books.room.expect(Place::of(object), likely_amounts(context, object, books.rules()));
            }
            false
        });
    }

    /// Keeps the room of a Sandbox that is being replaced for its next sandbox, or ceases to.
    pub fn keep_room(&self, context: &Context, object: &Object<Sandbox>, is_kept: bool) {
        self.amend(object.namespace(), |books| {
            let amounts = is_kept.then(|| likely_amounts(context, object, books.rules()));
            books.room.keep_for_successor(object.uid(), amounts);
            !is_kept
        });
    }

    /// Reads a namespace's policies from the cache.
    pub(super) fn reread(&self, context: &Context, namespace: &str) {
        let cached = context.sandbox_policies.select(namespace, |_| true);
        let policies = cached.iter().map(|it| (it.name().to_owned(), it.spec.clone().ok())).collect();
        let (rules, mut namespaces) = (Rules::new(policies, self.is_required), self.namespaces.lock());
        if rules.govern() {
            namespaces.entry(namespace.to_owned()).or_default().books.set_rules(rules);
        } else {
            namespaces.remove(namespace);
        }
        drop(namespaces);
        self.announce_rules(context, namespace);
        self.stir(namespace);
        self.store_again.notify_one();
    }

    /// Wakes every object there. What the old rules held back may now want room, and is to have it in order.
    fn announce_rules(&self, context: &Context, namespace: &str) {
        for object in context.sandboxes.select(namespace, |_| true) {
            self.expect(context, &object);
            // If it has gone since, it has left the queue already, and no pass will follow.
            if context.sandboxes.get(namespace, object.name()).is_none_or(|now| now.uid() != object.uid()) {
                self.leave(namespace, || Place::of(&object));
            }
        }
        context.topics.announce(&Topic::Rules(namespace.to_owned()));
    }

    /// Counts whenever something has changed. It never returns.
    pub async fn keep(&self, context: &Context) {
        // An empty cache would look as if nothing were in use.
        context.health.settled().await;
        loop {
            let began = Instant::now();
            let due = self.round(context);
            tokio::time::sleep(LEAST_REST.max(began.elapsed() * REST_PER_WORK)).await;
            let patience = due.map_or(Duration::MAX, |due| Timestamp::now().wait_until(due));
            let _ = tokio::time::timeout(patience, self.count_again.notified()).await;
        }
    }

    /// Counts each namespace that needs it, and says when the next will.
    fn round(&self, context: &Context) -> Option<Timestamp> {
        let accounts = context.accounts.all();
        let (mut namespaces, now) = (self.namespaces.lock(), Timestamp::now());
        let mut stale: Vec<_> = namespaces.iter_mut().collect();
        stale.retain(|(_, entry)| entry.is_stale || entry.due.is_some_and(|due| due <= now));
        let (mut news, mut overruled) = (Vec::new(), Vec::new());
        if !stale.is_empty() {
            let cached = (context.sandboxes.all(), context.volumes.all(), context.snapshots.all());
            let mut objects = Objects::by_namespace(&cached.0, &cached.1, &cached.2);
            let holdings: Vec<_> = accounts.iter().map(|account| (&account.name, account.holdings())).collect();
            let inventories: Vec<_> =
                holdings.iter().map(|(account, holdings)| Inventory { account, holdings }).collect();
            let survey = Survey::new(&context.settings, &inventories, now);
            for (namespace, entry) in stale {
                let objects = objects.remove(namespace.as_str()).unwrap_or_default();
                if entry.books.count(&survey, namespace, &objects) {
                    overruled.push(namespace.clone());
                }
                let due = entry.books.room.due(entry.books.rules(), now);
                news.extend(due.into_iter().map(|place| Topic::Turn(place.uid.clone())));
                news.extend(entry.show(now).then(|| Topic::Standing(namespace.clone())));
            }
            self.store_again.notify_one();
        }
        let is_known = |books: &Books| !books.has_budget() || books.meter.is_some() || books.trouble.is_some();
        if namespaces.values().all(|entry| is_known(&entry.books)) {
            self.are_known.cancel();
        }
        let due = namespaces.values().filter_map(|entry| entry.due).min();
        drop(namespaces);
        overruled.iter().for_each(|namespace| self.announce_rules(context, namespace));
        news.iter().for_each(|topic| context.topics.announce(topic));
        due
    }
}

impl Entry {
    /// Follows a census. Says whether the policies' status has something new to show.
    fn show(&mut self, now: Timestamp) -> bool {
        let (standing, rules) = (self.books.standing(), self.books.rules());
        (self.is_stale, self.due) = (false, self.books.meter.as_ref().map(|meter| meter.next_turn(rules)));
        match self.shown.as_ref().map(|(shown, at)| (shown, at.plus(STATUS_SPACING))) {
            Some((shown, _)) if *shown == standing => false,
            Some((_, allowed)) if now < allowed => {
                self.due = self.due.into_iter().chain([allowed]).min();
                false
            }
            _ => {
                self.shown = Some((standing, now));
                true
            }
        }
    }
}

fn likely_amounts(context: &Context, object: &Object<Sandbox>, rules: &Rules) -> Amounts {
    let size = object.spec.as_ref().ok().and_then(|spec| spec.size.clone()).or(object.status.size.clone());
    Amounts::sandbox(&size.unwrap_or_else(|| rules.defaults(&context.settings.defaults).size))
}
