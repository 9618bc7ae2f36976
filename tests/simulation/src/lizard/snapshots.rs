//! A model of snapshots: no idempotency key, a time of building that may end in failure, and the lag of sandboxes.

use jiff::{SignedDuration, Timestamp};
use lizard_client::{Class, Snapshot, SnapshotState};
use lizard_daemon::time::Moment;

use super::{Answer, error};
use crate::simulation::world::World;

pub struct Image {
    pub record: Snapshot,
    /// The sandbox that it was taken of.
    pub original: String,
    pub shows_at: Timestamp,
    pub removed_at: Timestamp,
    lingers: SignedDuration,
}

impl Image {
    pub fn exists(&self, now: Timestamp) -> bool {
        now < self.removed_at
    }
}

impl World {
    pub fn create_snapshot(&mut self, sandbox_id: &str, name: &str) -> Answer<Snapshot> {
        self.enter(sandbox_id)?;
        let id = format!("snap-{}", self.lizard.snapshots.len());
        let record = Snapshot { id: id.as_str().into(), name: name.to_owned(), ..Snapshot::default() };
        let (lag, lingers, original) = (self.lag(), self.lag(), sandbox_id.to_owned());
        self.tell(format_args!("Lizard made {id} of {original} as {name}, showing after {lag:#}"));
        let (shows_at, removed_at) = (self.now.plus(lag), Timestamp::MAX);
        let image = Image { record: record.clone(), original, shows_at, removed_at, lingers };
        self.lizard.snapshots.insert(id.clone(), image);

        let longest = if self.rng.bool() { 1_000 } else { 60_000 };
        let (building, fails) = (self.up_to(longest), self.chance(|it| it.step_failure));
        self.later(building, move |world| {
            let state = if fails { SnapshotState::Failed(None) } else { SnapshotState::Ready };
            world.lizard.snapshots.get_mut(&id).unwrap().record.state = state;
        });
        Ok(record)
    }

    pub fn list_snapshots(&self) -> Vec<Snapshot> {
        let is_listed = |it: &&Image| it.shows_at <= self.now && self.now < it.removed_at.plus(it.lingers);
        self.lizard.snapshots.values().filter(is_listed).map(|it| it.record.clone()).collect()
    }

    pub fn snapshot(&mut self, id: &str) -> Answer<&mut Image> {
        let now = self.now;
        let shown = self.lizard.snapshots.get_mut(id).filter(|it| it.shows_at <= now && it.exists(now));
        shown.map_or_else(|| error(Class::NotFound), Ok)
    }

    pub fn delete_snapshot(&mut self, id: &str) -> Answer<()> {
        self.snapshot(id)?.removed_at = self.now;
        self.tell(format_args!("Lizard deleted {id}"));
        Ok(())
    }
}
