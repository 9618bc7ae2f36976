//! A model of sandboxes: no idempotency key, no tags in lists, and new ones that are missing for a while.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use lizard_client::{Class, NewSandbox, Sandbox, SnapshotState, State};
use lizard_controllers::kinds::sandbox::NewFork;
use lizard_daemon::time::Moment;

use super::request::{Answer, error};
use crate::{
    scenario::USD_PER_HOUR,
    state::{
        guest::Inside,
        lizard::{Flaw, Machine},
    },
    world::World,
};

impl World {
    pub fn create_sandbox(&mut self, project: &'static str, new: &NewSandbox) -> Answer<Sandbox> {
        if let Some(volume) = &new.volume_id
            && self.get_volume(volume)?.attached_to.is_some()
        {
            return error(Class::Busy);
        }
        if let Some(snapshot) = &new.snapshot_id
            && self.snapshot(snapshot)?.record.state != SnapshotState::Ready
        {
            return error(Class::Busy);
        }
        let (now, keeps_limits) = (self.now, !self.chance(|weather| weather.ignored_limits));
        let (lag, lingers) = (self.lag(), self.lag());
        let flaw = self.chance(|weather| weather.power_failure).then(|| self.rng.choice(Flaw::ALL)).flatten();
        let record = Sandbox {
            id: format!("sb-{}", self.lizard.machines.len()).into(),
            started_at: Some(now),
            deadline: Some(now + new.timeout.max(lizard_client::MIN_TIMEOUT)),
            size: Some(new.size.as_str().into()),
            price_per_hour: Some(USD_PER_HOUR),
            tags: Some(new.tags.clone()),
            internet_access: if keeps_limits { new.internet_access } else { None },
            ..Sandbox::default()
        };
        self.tell(format_args!(
            "Lizard made {} for {:?}, showing after {lag:#}, with flaw {flaw:?}",
            record.id, new.tags
        ));
        let reply = Sandbox { started_at: None, tags: None, ..record.clone() };
        let machine = Machine {
            record,
            forked_for: None,
            volume: new.volume_id.clone().map(Into::into),
            ports: BTreeSet::new(),
            shows_at: now.plus(lag),
            removed_at: Timestamp::MAX,
            lingers,
            old_row: None,
            paused_at: None,
            crashed_at: Timestamp::MAX,
            flaw,
            inside: Inside::default(),
        };
        self.lizard.projects.insert(reply.id.to_string(), project);
        self.lizard.machines.insert(reply.id.to_string(), machine);
        Ok(reply)
    }

    /// The fork shows the tags of its source.
    pub fn fork_sandbox(&mut self, project: &'static str, new: &NewFork) -> Answer<Sandbox> {
        let source = self.machine(&new.source)?;
        if source.record.state != State::Running || source.volume.is_some() {
            return error(Class::Busy);
        }
        let Sandbox { tags, size, internet_access, .. } = source.record.clone();
        let (tags, size) = (tags.unwrap_or_default(), size.unwrap_or_default());
        let made = self.create_sandbox(
            project,
            &NewSandbox { tags, size: size.into(), internet_access, timeout: new.timeout, ..Default::default() },
        )?;
        self.tell(format_args!("{} is a fork of {}", made.id, new.source));
        let machine = self.lizard.machines.get_mut(made.id.as_str()).unwrap();
        (machine.record.forked, machine.forked_for) = (true, Some(new.tags.clone().entries().into()));
        Ok(Sandbox { forked: true, ..made })
    }

    pub fn list_sandboxes(&self, project: &str) -> Vec<Sandbox> {
        let is_listed =
            |machine: &&Machine| machine.shows_at <= self.now && self.now < machine.ends_at().plus(machine.lingers);
        let row = |machine: &Machine| match &machine.old_row {
            Some((old, until)) if self.now < *until => Sandbox { tags: None, ..old.clone() },
            _ => Sandbox { tags: None, ..machine.record.clone() },
        };
        let in_project = self.lizard.machines.values().filter(|machine| self.lizard.is_in(project, &machine.record.id));
        in_project.filter(is_listed).map(row).collect()
    }

    pub fn machine(&mut self, id: &str) -> Answer<&mut Machine> {
        let now = self.now;
        let shown = self.lizard.machines.get_mut(id).filter(|machine| machine.shows_at <= now && machine.exists(now));
        shown.map_or_else(|| error(Class::NotFound), Ok)
    }

    pub fn delete_sandbox(&mut self, id: &str) -> Answer<()> {
        self.machine(id)?.removed_at = self.now;
        self.tell(format_args!("Lizard deleted {id}"));
        Ok(())
    }

    pub fn set_timeout(&mut self, id: &str, timeout: Duration) -> Answer<Sandbox> {
        let (now, machine) = (self.now, self.machine(id)?);
        machine.record.deadline = Some(machine.paused_at.unwrap_or(now) + timeout.max(lizard_client::MIN_TIMEOUT));
        Ok(machine.record.clone())
    }
}
