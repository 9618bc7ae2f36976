//! Who waits in a namespace's queue, and in which order. Nothing here reads more of the queue than it is asked for.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use lizard_crds::names::BATCH_LABEL;

use super::{Amounts, Claim};
use crate::{
    object::{Kind, Object},
    remote::Call,
};

/// An object's position in the queue. Creation times are whole seconds, so the name breaks ties.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePosition {
    /// The items of batches go last, so that any other Sandbox waits for one place, and not for a batch.
    is_item: bool,
    created: Option<Timestamp>,
    name: String,
    pub uid: String,
}

impl QueuePosition {
    pub fn of<K: Kind>(object: &Object<K>) -> Self {
        let created = object.meta.creation_timestamp.as_ref().map(|time| time.0);
        let is_item = object.meta.labels.as_ref().is_some_and(|labels| labels.contains_key(BATCH_LABEL));
        Self { is_item, created, name: object.name().to_owned(), uid: object.uid().to_owned() }
    }

    /// Where the object stood if its label has been edited since.
    pub(super) fn before_relabelling(&self) -> Self {
        Self { is_item: !self.is_item, ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Waiter {
    /// No pass has looked at it yet. This much is set aside, since passes come in no order.
    Expected(Amounts),
    Queued(Claim, Call),
    /// It has room, and its account is in trouble. It keeps its position only before those that the same trouble holds.
    Held(Claim, Call),
    Admitted(Call),
}

impl Waiter {
    pub fn is_wake(&self) -> bool {
        matches!(self, Self::Queued(claim, _) | Self::Held(claim, _) if claim.is_wake)
    }

    fn is_queued_start(&self) -> bool {
        matches!(self, Self::Queued(claim, _) if claim.amounts.has_start())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Waiters {
    all: BTreeMap<QueuePosition, Waiter>,
    wakes: BTreeSet<QueuePosition>,
    /// How many are [`Waiter::Queued`], how many of those for a start, and how many are [`Waiter::Held`].
    queued: usize,
    queued_starts: usize,
    held: usize,
}

impl Waiters {
    pub fn queued(&self) -> usize {
        self.queued
    }

    pub fn only_starts_are_queued(&self) -> bool {
        self.queued == self.queued_starts
    }

    pub fn held(&self) -> usize {
        self.held
    }

    pub fn get(&self, position: &QueuePosition) -> Option<&Waiter> {
        self.all.get(position)
    }

    pub fn insert(&mut self, position: QueuePosition, waiter: Waiter) {
        self.remove(&position);
        self.queued += usize::from(matches!(waiter, Waiter::Queued(..)));
        self.queued_starts += usize::from(waiter.is_queued_start());
        self.held += usize::from(matches!(waiter, Waiter::Held(..)));
        if waiter.is_wake() {
            self.wakes.insert(position.clone());
        }
        self.all.insert(position, waiter);
    }

    /// Says whether it was there.
    pub fn remove(&mut self, position: &QueuePosition) -> bool {
        let Some(waiter) = self.all.remove(position) else { return false };
        self.queued -= usize::from(matches!(waiter, Waiter::Queued(..)));
        self.queued_starts -= usize::from(waiter.is_queued_start());
        self.held -= usize::from(matches!(waiter, Waiter::Held(..)));
        self.wakes.remove(position);
        true
    }

    /// The wakes and then the rest, each oldest first.
    pub fn in_turn(&self) -> impl Iterator<Item = (&QueuePosition, &Waiter)> {
        let wakes = self.wakes.iter().filter_map(|position| self.all.get_key_value(position));
        wakes.chain(self.all.iter().filter(|(_, waiter)| !waiter.is_wake()))
    }

    /// The others whose turn comes before that of an object at `position`.
    pub fn ahead_of(&self, position: &QueuePosition, is_wake: bool) -> impl Iterator<Item = &Waiter> {
        let ahead =
            self.in_turn().take_while(move |(other, waiter)| (!waiter.is_wake(), *other) < (!is_wake, position));
        ahead.filter(move |(other, _)| *other != position).map(|(_, waiter)| waiter)
    }
}
