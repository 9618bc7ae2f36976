//! A model of snapshots: no idempotency key, a time of building that may end in failure, and the lag of sandboxes.

use jiff::Timestamp;
use lizard_client::{Class, Snapshot, SnapshotState};
use lizard_daemon::time::Moment;

use super::request::{Answer, error};
use crate::{state::lizard::Image, world::World};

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
        self.lizard.projects.insert(id.clone(), self.lizard.projects[sandbox_id]);

        let longest = if self.rng.bool() { 1_000 } else { 60_000 };
        let (building, fails) = (self.up_to(longest), self.chance(|weather| weather.step_failure));
        self.later(building, move |world| {
            let state = if fails { SnapshotState::Failed(None) } else { SnapshotState::Ready };
            world.lizard.snapshots.get_mut(&id).unwrap().record.state = state;
        });
        Ok(record)
    }

    pub fn list_snapshots(&self, project: &str) -> Vec<Snapshot> {
        let is_listed = |image: &&Image| image.shows_at <= self.now && self.now < image.removed_at.plus(image.lingers);
        let in_project = self.lizard.snapshots.values().filter(|image| self.lizard.is_in(project, &image.record.id));
        in_project.filter(is_listed).map(|image| image.record.clone()).collect()
    }

    pub fn snapshot(&mut self, id: &str) -> Answer<&mut Image> {
        let now = self.now;
        let shown = self.lizard.snapshots.get_mut(id).filter(|image| image.shows_at <= now && image.exists(now));
        shown.map_or_else(|| error(Class::NotFound), Ok)
    }

    pub fn delete_snapshot(&mut self, id: &str) -> Answer<()> {
        self.snapshot(id)?.removed_at = self.now;
        self.tell(format_args!("Lizard deleted {id}"));
        Ok(())
    }
}
