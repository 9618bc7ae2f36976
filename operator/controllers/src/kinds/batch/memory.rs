//! What is kept of a batch between its passes. Losing it costs a read, or a request that changes nothing.

use std::{
    cell::{RefCell, RefMut},
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use jiff::{SignedDuration, Timestamp};
use lizard_crds::batch::{Checkpoint, items::Row};
use lizard_daemon::time::{Moment, seconds};

/// How long the cache gets to show a create or a delete, before that is sent again.
pub const CACHE_PATIENCE: SignedDuration = seconds(10);

#[derive(Default)]
pub struct BatchMemory {
    /// The files of items that are in use, by position.
    pub rows: BTreeMap<usize, Vec<Row>>,
    /// When each Sandbox that the cache has yet to show was made, by name.
    pub made: BTreeMap<String, Timestamp>,
    /// When each was deleted, by UID.
    pub deleted: BTreeMap<String, Timestamp>,
    /// The last texts that were read as checkpoints: one for the annotation, and one for the status.
    parsed: Vec<(Rc<str>, Option<Rc<Checkpoint>>)>,
}

impl BatchMemory {
    pub fn parse(&mut self, text: &str) -> (Rc<str>, Option<Rc<Checkpoint>>) {
        if let Some(known) = self.parsed.iter().find(|(known, _)| **known == *text) {
            return known.clone();
        }
        let parsed = (Rc::from(text), Checkpoint::parse(text).map(Rc::new));
        self.parsed.insert(0, parsed.clone());
        self.parsed.truncate(2);
        parsed
    }

    pub fn prune(&mut self, now: Timestamp, is_cached: impl Fn(&str) -> bool) {
        self.made.retain(|name, at| now < at.plus(CACHE_PATIENCE) && !is_cached(name));
        self.deleted.retain(|_, at| now < at.plus(CACHE_PATIENCE));
    }

    /// When to plan again, should the cache stay silent.
    pub fn patience_ends(&self) -> Option<Timestamp> {
        self.made.values().chain(self.deleted.values()).min().map(|at| at.plus(CACHE_PATIENCE))
    }
}

/// By the batch's UID.
#[derive(Default)]
pub struct BatchMemories(RefCell<HashMap<String, BatchMemory>>);

impl BatchMemories {
    pub fn of(&self, uid: &str) -> RefMut<'_, BatchMemory> {
        RefMut::map(self.0.borrow_mut(), |all| all.entry(uid.to_owned()).or_default())
    }

    pub fn forget(&self, uid: &str) {
        self.0.borrow_mut().remove(uid);
    }
}
