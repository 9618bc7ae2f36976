//! What exists, and how it ends. The rules about what may be asked for are in `api`.
//!
//! A volume's `attached_to` names a sandbox that exists. Only a listing costs time in proportion to the fleet.

mod history;
mod power;
mod queue;
mod sandboxes;
mod snapshots;
mod status;
mod volumes;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use self::queue::Queue;
pub use self::sandboxes::Sandboxes;
pub use self::snapshots::{BUILDING, READY};
use self::snapshots::{FAILED, Snapshots};
pub use self::status::{PAUSED, PAUSING, RESUMING, RUNNING};
use self::volumes::Volumes;
use crate::control::{ControlError, EndCause, Meddle, Sandbox, Settings, Snapshot, State};
use crate::isolation::{Host, Tools};

pub struct World {
    pub settings: Settings,
    pub sandboxes: Sandboxes,
    pub volumes: Volumes,
    pub snapshots: Snapshots,
    /// The port on which the emulator listens.
    pub port: u16,
    /// When the latest sandboxes were started on the trial plan, newest first.
    pub trial_starts: VecDeque<Timestamp>,
    pauses: Queue,
    resumes: Queue,
    host: Arc<Host>,
    now: Timestamp,
}

/// Something that happens when its time comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Pause,
    Resume,
    Deadline,
}

impl World {
    pub fn new(settings: Settings, tools: Tools) -> Self {
        let (sandboxes, volumes, snapshots, trial_starts, pauses, resumes) = Default::default();
        let (host, now) = (Arc::new(Host::new(tools)), Timestamp::UNIX_EPOCH);
        Self { settings, sandboxes, volumes, snapshots, port: 0, trial_starts, pauses, resumes, host, now }
    }

    /// The time of the last [`World::advance`]: in whole milliseconds, as the API reports it, and never going back.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// How long ago this was, or zero if it is yet to come.
    pub fn age(&self, time: Timestamp) -> Duration {
        self.now.duration_since(time).try_into().unwrap_or_default()
    }

    /// Moves the clock on, and carries out what fell due on the way.
    pub fn advance(&mut self, now: Timestamp) {
        let now = Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now);
        while let Some((due, event)) = self.next_event()
            && due <= now.max(self.now)
        {
            self.now = self.now.max(due);
            match event {
                Event::Pause => self.finish_next_pause(),
                Event::Resume => self.finish_next_resume(),
                Event::Deadline => self.end_next_sandbox(),
            }
        }
        self.now = self.now.max(now);
        self.settle_snapshots();
    }

    fn next_event(&self) -> Option<(Timestamp, Event)> {
        let Settings { deadline_lag, pause_time, resume_time, .. } = self.settings;
        let deadline = self.sandboxes.next_deadline().and_then(|(deadline, _)| deadline.checked_add(deadline_lag).ok());
        let events = [
            (self.pauses.next_due(pause_time), Event::Pause),
            (self.resumes.next_due(resume_time), Event::Resume),
            (deadline, Event::Deadline),
        ];
        events.into_iter().filter_map(|(due, event)| Some((due?, event))).min()
    }

    pub fn time_to_next_event(&self) -> Option<Duration> {
        self.next_event().map(|(due, _)| due.duration_since(self.now).try_into().unwrap_or_default())
    }

    fn end_next_sandbox(&mut self) {
        if let Some(id) = self.sandboxes.next_deadline().map(|(_, id)| id.to_owned()) {
            self.end_sandbox(&id, EndCause::Deadline);
        }
    }

    /// The caller has checked that its volume is free.
    pub fn start_sandbox(&mut self, sandbox: Sandbox) {
        if let Some(volume) = &sandbox.volume {
            self.volumes.attach(volume, Some(sandbox.id.clone()));
        }
        self.sandboxes.insert(sandbox);
    }

    /// Returns whether there was such a sandbox.
    pub fn end_sandbox(&mut self, id: &str, cause: EndCause) -> bool {
        let Some(sandbox) = self.sandboxes.end(id, self.now, cause) else { return false };
        if let Some(volume) = &sandbox.volume {
            self.volumes.attach(volume, None);
        }
        true
    }

    /// Ends the builds that have taken long enough.
    pub fn settle_snapshots(&mut self) {
        let is_due = |snapshot: &&Snapshot| self.age(snapshot.created) >= self.settings.snapshot_time;
        let settling = self.snapshots.settling();
        for id in settling.filter(is_due).map(|snapshot| snapshot.id.clone()).collect::<Vec<_>>() {
            let error = self.settings.snapshot_error.clone();
            self.snapshots.set_status(&id, if error.is_some() { FAILED } else { READY }.into(), error);
        }
    }

    /// Has a new sandbox start with a snapshot's files, which it keeps even if the snapshot goes.
    pub fn restore(&mut self, sandbox: &str, snapshot: &str) {
        let image = self.snapshots.image(snapshot).unwrap_or_default();
        self.machine_from(sandbox, image);
        self.sandboxes.update_guest(sandbox, |guest| guest.restored_from = Some(snapshot.into()));
    }

    pub fn meddle(&mut self, meddle: Meddle) -> Result<(), ControlError> {
        let now = self.now;
        let (found, kind, id) = match meddle {
            Meddle::RemoveSandbox { id } => (self.end_sandbox(&id, EndCause::Removed), "sandbox", id),
            Meddle::SetStatus { id, status } => {
                (self.sandboxes.update(&id, now, |sandbox| sandbox.status = status).is_some(), "sandbox", id)
            }
            Meddle::SetDeadline { id, deadline } => {
                (self.sandboxes.update(&id, now, |sandbox| sandbox.deadline = deadline).is_some(), "sandbox", id)
            }
            Meddle::SetForkedFrom { id, source } => {
                (self.sandboxes.update(&id, now, |sandbox| sandbox.forked_from = Some(source)).is_some(), "sandbox", id)
            }
            Meddle::RemoveVolume { id } => (self.volumes.end(&id, now, EndCause::Removed), "volume", id),
            Meddle::Pause { id } => return self.require(&id, RUNNING).map(|()| self.set_status(&id, PAUSED)),
            Meddle::Resume { id } => return self.require(&id, PAUSED).map(|()| self.wake(&id)),
            Meddle::RemoveSnapshot { id } => (self.snapshots.end(&id, now, EndCause::Removed), "snapshot", id),
            Meddle::SetSnapshotStatus { id, status, error } => {
                (self.snapshots.set_status(&id, status, error), "snapshot", id)
            }
        };
        found.then_some(()).ok_or(ControlError::NotFound { kind, id })
    }

    fn require(&self, id: &str, status: &str) -> Result<(), ControlError> {
        match self.sandboxes.get(id) {
            Some(sandbox) if sandbox.status == status => Ok(()),
            Some(sandbox) => Err(ControlError::Invalid(format!("sandbox {id} is {}, not {status}", sandbox.status))),
            None => Err(ControlError::NotFound { kind: "sandbox", id: id.into() }),
        }
    }

    /// Kills whatever runs, and removes every file.
    pub fn shut_down(&self) {
        self.sandboxes.power_off_all();
        self.host.clean_up();
    }

    pub fn state(&self) -> State {
        State {
            sandboxes: self.sandboxes.oldest_first().cloned().collect(),
            ended_sandboxes: self.sandboxes.ended().cloned().collect(),
            volumes: self.volumes.oldest_first().cloned().collect(),
            ended_volumes: self.volumes.ended().cloned().collect(),
            sandboxes_created: self.sandboxes.created(),
            peak_running: self.sandboxes.peak_running(),
            spent_usd: self.sandboxes.spent_usd(self.now),
            guests: self.sandboxes.guests(),
            snapshots: self.snapshots.oldest_first().cloned().collect(),
            ended_snapshots: self.snapshots.ended().cloned().collect(),
        }
    }
}

/// Lowercase letters and digits. Not fit for real secrets, of which the emulator has none.
pub fn random_word(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(length).collect()
}
