//! Pausing and resuming, which Lizard queues, and the machines in which sandboxes run.

use std::sync::Arc;

use super::{PAUSED, PAUSING, RESUMING, RUNNING, World};
use crate::isolation::{Image, Machine};

impl World {
    pub fn queue_pause(&mut self, id: &str) {
        self.set_status(id, PAUSING);
        self.sandboxes.update_guest(id, |guest| guest.pause_error = None);
        self.pauses.join(self.now, id);
    }

    pub fn queue_resume(&mut self, id: &str) {
        self.set_status(id, RESUMING);
        self.resumes.join(self.now, id);
    }

    pub(super) fn finish_next_pause(&mut self) {
        let Some(id) = self.pauses.pop().filter(|id| self.has_status(id, PAUSING)) else { return };
        let error = self.settings.pause_error.clone();
        self.set_status(&id, if error.is_some() { RUNNING } else { PAUSED });
        self.sandboxes.update_guest(&id, |guest| guest.pause_error = error);
    }

    pub(super) fn finish_next_resume(&mut self) {
        let Some(id) = self.resumes.pop().filter(|id| self.has_status(id, RESUMING)) else { return };
        if self.settings.resume_fails { self.set_status(&id, PAUSED) } else { self.wake(&id) }
    }

    pub(super) fn wake(&mut self, id: &str) {
        let settings = &self.settings;
        self.sandboxes.update(id, self.now, |sandbox| {
            sandbox.status = RUNNING.into();
            if settings.resume_drops_ports {
                sandbox.ports.clear();
            }
            if settings.resume_drops_envs {
                sandbox.envs.clear();
            }
        });
    }

    pub(super) fn has_status(&self, id: &str, status: &str) -> bool {
        self.sandboxes.get(id).is_some_and(|sandbox| sandbox.status == status)
    }

    pub(super) fn set_status(&mut self, id: &str, status: &str) {
        self.sandboxes.update(id, self.now, |sandbox| sandbox.status = status.into());
    }

    /// The sandbox's machine, which is made when it is first asked for. Making one starts nothing.
    pub fn machine(&mut self, id: &str) -> Option<Arc<Machine>> {
        self.machine_from(id, Image::default())
    }

    /// The same, with these files if it is made now.
    pub fn machine_from(&mut self, id: &str, image: Image) -> Option<Arc<Machine>> {
        self.sandboxes.machine(id, |sandbox| {
            let volume = sandbox.volume.as_deref().and_then(|volume| self.volumes.disk(volume));
            Machine::new(self.host.clone(), sandbox.template.clone(), image, volume)
        })
    }
}
