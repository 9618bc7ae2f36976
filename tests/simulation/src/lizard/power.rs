//! A model of pausing and resuming: both are queued and may fail later, and the deadline stands still in between.

use lizard_client::{Class, State};
use lizard_daemon::time::Moment;

use super::request::{Answer, LONGEST_LAG_MILLIS, error};
use crate::{state::lizard::Flaw, world::World};

impl World {
    pub fn pause(&mut self, id: &str) -> Answer<()> {
        let machine = self.machine(id)?;
        let flaw = machine.flaw;
        match machine.record.state {
            _ if flaw == Some(Flaw::RefusesToPause) => return error(Class::Refused),
            State::Running => machine.record.pause_error = None,
            State::Pausing | State::Paused => return Ok(()),
            _ => return error(Class::Busy),
        }
        self.queue(id, State::Pausing, move |world, id| {
            let fails = flaw == Some(Flaw::FailsToPause) || world.chance(|weather| weather.power_failure);
            let (now, machine) = (world.now, world.lizard.machines.get_mut(id).unwrap());
            machine.record.pause_error = fails.then(|| "a fault".to_owned());
            if fails || flaw == Some(Flaw::FailsToPauseSilently) {
                return State::Running;
            }
            machine.paused_at = Some(now);
            machine.inside.shut_down();
            State::Paused
        });
        Ok(())
    }

    pub fn resume(&mut self, id: &str) -> Answer<()> {
        let machine = self.machine(id)?;
        let flaw = machine.flaw;
        match machine.record.state {
            _ if flaw == Some(Flaw::RefusesToResume) => return error(Class::Refused),
            State::Paused => {}
            State::Running => return Ok(()),
            _ => return error(Class::Busy),
        }
        self.queue(id, State::Resuming, move |world, id| {
            if flaw == Some(Flaw::FailsToResume) || world.chance(|weather| weather.power_failure) {
                return State::Paused;
            }
            let (now, machine) = (world.now, world.lizard.machines.get_mut(id).unwrap());
            let stood_still = now.duration_since(machine.paused_at.take().unwrap());
            machine.record.deadline = machine.record.deadline.map(|deadline| deadline.plus(stood_still));
            State::Running
        });
        Ok(())
    }

    /// The sandbox is in the state `meanwhile` for a time, and then in the one that `finish` gives.
    fn queue(&mut self, id: &str, meanwhile: State, finish: impl FnOnce(&mut Self, &str) -> State + 'static) {
        self.set_state(id, meanwhile.clone());
        let longest = if self.chance(|weather| weather.lag) { 20_000 } else { 1_000 };
        let (id, delay) = (id.to_owned(), self.up_to(longest));
        self.later(delay, move |world| {
            if world.machine(&id).is_ok_and(|machine| machine.record.state == meanwhile) {
                let state = finish(world, &id);
                world.set_state(&id, state);
            }
        });
    }

    fn set_state(&mut self, id: &str, state: State) {
        self.tell(format_args!("Lizard has {id} as {state:?}"));
        let row_lags_until = self.chance(|weather| weather.lag).then(|| self.now.plus(self.up_to(LONGEST_LAG_MILLIS)));
        let machine = self.lizard.machines.get_mut(id).unwrap();
        machine.old_row = row_lags_until.map(|until| (machine.record.clone(), until));
        machine.record.state = state;
    }
}
