//! The snapshots, and the files that they hold.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::history::remember;
use crate::control::{EndCause, Ended, Snapshot};
use crate::isolation::Image;

pub const BUILDING: &str = "building";
pub const READY: &str = "ready";
pub const FAILED: &str = "failed";

#[derive(Default)]
pub struct Snapshots {
    /// Oldest first.
    records: Vec<Record>,
    /// The ids of those that have their files and are still `building`.
    settling: Vec<String>,
    ended: VecDeque<Ended<Snapshot>>,
}

struct Record {
    snapshot: Snapshot,
    image: Image,
}

impl Snapshots {
    pub fn insert(&mut self, snapshot: Snapshot) {
        self.records.push(Record { snapshot, image: Image::default() });
    }

    pub fn get(&self, id: &str) -> Option<&Snapshot> {
        self.oldest_first().find(|snapshot| snapshot.id == id)
    }

    fn record(&mut self, id: &str) -> Option<&mut Record> {
        self.records.iter_mut().find(|record| record.snapshot.id == id)
    }

    /// Gives a snapshot its files, or the reason why it has none.
    pub fn fill(&mut self, id: &str, copied: Result<Image, String>) {
        match (self.record(id), copied) {
            (None, _) => {}
            (Some(record), Ok(image)) => {
                record.image = image;
                self.settling.push(id.into());
            }
            (Some(_), Err(error)) => drop(self.set_status(id, FAILED.into(), Some(error))),
        }
    }

    /// Returns whether there was such a snapshot.
    pub(super) fn set_status(&mut self, id: &str, status: String, error: Option<String>) -> bool {
        self.settling.retain(|settling| settling != id);
        self.record(id).map(|record| (record.snapshot.status, record.snapshot.error) = (status, error)).is_some()
    }

    /// Returns whether there was such a snapshot.
    pub fn end(&mut self, id: &str, at: Timestamp, cause: EndCause) -> bool {
        let Some(place) = self.records.iter().position(|record| record.snapshot.id == id) else { return false };
        self.settling.retain(|settling| settling != id);
        remember(&mut self.ended, Ended { last: self.records.remove(place).snapshot, at, cause });
        true
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Snapshot> {
        self.records.iter().map(|record| &record.snapshot)
    }

    /// Those that have their files and are still `building`.
    pub(super) fn settling(&self) -> impl Iterator<Item = &Snapshot> {
        self.settling.iter().filter_map(|id| self.get(id))
    }

    pub(super) fn image(&self, id: &str) -> Option<Image> {
        self.records.iter().find(|record| record.snapshot.id == id).map(|record| record.image.clone())
    }

    pub(super) fn ended(&self) -> impl Iterator<Item = &Ended<Snapshot>> {
        self.ended.iter()
    }
}
