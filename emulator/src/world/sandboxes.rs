//! The sandboxes, with indexes of their deadlines and of what is running.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::history::remember;
use super::status::{PAUSED, PAUSING, RESUMING, RUNNING};
use crate::catalog;
use crate::control::{EndCause, Ended, Guest, Sandbox};
use crate::isolation::Machine;

fn uses_quota(sandbox: &Sandbox) -> bool {
    [RUNNING, PAUSING, RESUMING].contains(&sandbox.status.as_str())
}

/// Whether its deadline waits.
fn is_frozen(sandbox: &Sandbox) -> bool {
    [PAUSED, RESUMING].contains(&sandbox.status.as_str())
}

/// When it is deleted, unless something changes before.
fn ends_at(sandbox: &Sandbox) -> Option<Timestamp> {
    if is_frozen(sandbox) { sandbox.trial_end } else { sandbox.deadline }
}

/// Whether it can have no processes.
fn is_off(sandbox: &Sandbox) -> bool {
    is_frozen(sandbox) || ["crashed", "failed", "stopped", "killed"].contains(&sandbox.status.as_str())
}

#[derive(Default)]
pub struct Sandboxes {
    created: u64,
    records: HashMap<String, Record>,
    index: Index,
    ended: VecDeque<Ended<Sandbox>>,
    /// For each of `ended`, by id.
    ended_guests: HashMap<String, Guest>,
    /// What the stretches of time before each record's `changed_at` have cost.
    spent_usd: f64,
}

struct Record {
    /// Its place in the order of creation.
    serial: u64,
    sandbox: Sandbox,
    changed_at: Timestamp,
    /// While it is paused, the time from which what is left of its lifetime is measured.
    frozen_at: Option<Timestamp>,
    /// All but `used`, which the machine knows.
    guest: Guest,
    machine: Option<Arc<Machine>>,
}

impl Record {
    /// What it has cost since it last changed.
    fn cost(&self, now: Timestamp) -> f64 {
        if is_off(&self.sandbox) {
            return 0.0;
        }
        let size = catalog::size(&self.sandbox.size);
        size.map_or(0.0, |size| size.usd_per_hour * now.duration_since(self.changed_at).as_secs_f64() / 3600.0)
    }

    fn guest(&self) -> Guest {
        Guest { used: self.machine.as_ref().is_some_and(|machine| machine.has_booted()), ..self.guest.clone() }
    }

    fn power_off(&self) {
        if let Some(machine) = &self.machine {
            machine.power_off();
        }
    }
}

/// A sandbox is removed from this before it changes, and added again after.
#[derive(Default)]
struct Index {
    deadlines: BTreeSet<(Timestamp, String)>,
    running_by_size: BTreeMap<String, u64>,
    peak_running: u64,
}

impl Index {
    fn add(&mut self, sandbox: &Sandbox) {
        if let Some(deadline) = ends_at(sandbox) {
            self.deadlines.insert((deadline, sandbox.id.clone()));
        }
        if uses_quota(sandbox) {
            *self.running_by_size.entry(sandbox.size.clone()).or_default() += 1;
            self.peak_running = self.peak_running.max(self.running_by_size.values().sum());
        }
    }

    fn remove(&mut self, sandbox: &Sandbox) {
        if let Some(deadline) = ends_at(sandbox) {
            self.deadlines.remove(&(deadline, sandbox.id.clone()));
        }
        if uses_quota(sandbox) {
            self.running_by_size.entry(sandbox.size.clone()).and_modify(|count| *count -= 1);
        }
    }
}

impl Sandboxes {
    /// An id such as `swift-lion-a1b2c3`. The suffix has 48 bits, so that even a long benchmark never sees one twice.
    pub fn new_id() -> String {
        let pick = |words: [&'static str; 8]| words[fastrand::usize(..words.len())];
        let adjective = pick(["bold", "brisk", "calm", "eager", "keen", "quiet", "sunny", "swift"]);
        let animal = pick(["anole", "gecko", "heron", "lion", "newt", "otter", "skink", "wren"]);
        format!("{adjective}-{animal}-{:012x}", fastrand::u64(..1 << 48))
    }

    pub(super) fn insert(&mut self, sandbox: Sandbox) {
        self.created += 1;
        self.index.add(&sandbox);
        let (id, guest) = (sandbox.id.clone(), Guest { boots: 1, ..Guest::default() });
        let (serial, changed_at) = (self.created, sandbox.started);
        self.records.insert(id, Record { serial, sandbox, changed_at, frozen_at: None, guest, machine: None });
    }

    pub fn get(&self, id: &str) -> Option<&Sandbox> {
        self.records.get(id).map(|record| &record.sandbox)
    }

    /// Changes anything but a sandbox's id and volume, and returns the result.
    pub fn update(&mut self, id: &str, now: Timestamp, change: impl FnOnce(&mut Sandbox)) -> Option<&Sandbox> {
        let record = self.records.get_mut(id)?;
        self.spent_usd += record.cost(now);
        record.changed_at = now;
        let Record { sandbox, frozen_at, guest, .. } = record;
        self.index.remove(sandbox);
        let (old_deadline, was_off) = (sandbox.deadline, is_off(sandbox));
        change(sandbox);
        if sandbox.deadline != old_deadline {
            *frozen_at = None;
        }
        let since = frozen_at.take().unwrap_or(now);
        if is_frozen(sandbox) {
            *frozen_at = Some(since);
        } else if let Some(deadline) = &mut sandbox.deadline {
            let thawed = deadline.checked_add(now.duration_since(since)).unwrap_or(*deadline);
            *deadline = thawed.min(sandbox.trial_end.unwrap_or(Timestamp::MAX)).max(*deadline);
        }
        self.index.add(sandbox);
        if is_off(sandbox) {
            guest.desktop.iter_mut().for_each(|desktop| desktop.running = false);
            record.power_off();
        } else if was_off {
            guest.boots += 1;
        }
        Some(&record.sandbox)
    }

    pub fn guest(&self, id: &str) -> Option<Guest> {
        self.records.get(id).map(Record::guest)
    }

    pub fn update_guest(&mut self, id: &str, change: impl FnOnce(&mut Guest)) {
        if let Some(record) = self.records.get_mut(id) {
            change(&mut record.guest);
        }
    }

    /// Of those that exist and those that are remembered.
    pub(super) fn guests(&self) -> BTreeMap<String, Guest> {
        let living = self.records.iter().map(|(id, record)| (id.clone(), record.guest()));
        living.chain(self.ended_guests.clone()).collect()
    }

    pub(super) fn machine(&mut self, id: &str, make: impl FnOnce(&Sandbox) -> Machine) -> Option<Arc<Machine>> {
        let Record { sandbox, machine, .. } = self.records.get_mut(id)?;
        Some(machine.get_or_insert_with(|| Arc::new(make(sandbox))).clone())
    }

    pub(super) fn power_off_all(&self) {
        self.records.values().for_each(Record::power_off);
    }

    pub(super) fn end(&mut self, id: &str, at: Timestamp, cause: EndCause) -> Option<&Sandbox> {
        let record = self.records.remove(id)?;
        self.spent_usd += record.cost(at);
        record.power_off();
        self.index.remove(&record.sandbox);
        self.ended_guests.insert(id.into(), record.guest());
        if let Some(forgotten) = remember(&mut self.ended, Ended { last: record.sandbox, at, cause }) {
            self.ended_guests.remove(&forgotten.last.id);
        }
        self.ended.back().map(|ended| &ended.last)
    }

    pub(super) fn next_deadline(&self) -> Option<(Timestamp, &str)> {
        self.index.deadlines.first().map(|(deadline, id)| (*deadline, id.as_str()))
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Sandbox> {
        let mut records: Vec<_> = self.records.values().collect();
        records.sort_unstable_by_key(|record| record.serial);
        records.into_iter().map(|record| &record.sandbox)
    }

    /// In the order in which they ended.
    pub fn ended(&self) -> impl DoubleEndedIterator<Item = &Ended<Sandbox>> {
        self.ended.iter()
    }

    pub fn running(&self, size: &str) -> u64 {
        self.index.running_by_size.get(size).copied().unwrap_or(0)
    }

    pub fn created(&self) -> u64 {
        self.created
    }

    pub fn spent_usd(&self, now: Timestamp) -> f64 {
        self.spent_usd + self.records.values().map(|record| record.cost(now)).sum::<f64>()
    }

    pub fn peak_running(&self) -> u64 {
        self.index.peak_running
    }
}
