//! A model of the scripts inside a sandbox: steps take time, leave a result or die with their boot.

use lizard_client::{Class, State};
use lizard_daemon::time::seconds;
use lizard_guest::{Guest, InspectOptions, Progress, Report, WorkStep};

use super::request::{Answer, error};
use crate::{
    promises,
    state::{
        guest::{Folder, Inside, Runner},
        serving::COMMIT_TAG,
    },
    world::World,
};

/// Which runner something is due for. That may have died by then.
#[derive(Clone)]
struct RunnerId {
    id: String,
    launch: u32,
}

impl World {
    pub fn enter(&mut self, id: &str) -> Answer<&mut Inside> {
        let machine = self.machine(id)?;
        if machine.record.state == State::Running { Ok(&mut machine.inside) } else { error(Class::Busy) }
    }

    pub fn upload(&mut self, guest: &Guest, steps: Vec<WorkStep>) -> Answer<()> {
        self.enter(&guest.id)?.folder(guest).upload = Some(steps);
        Ok(())
    }

    /// As `inspect.sh` does, it launches a runner if this boot has had none.
    pub fn inspect(&mut self, guest: &Guest, options: &InspectOptions, takes_upload: bool) -> Answer<Report> {
        let (now, inside) = (self.now, self.enter(&guest.id)?);
        inside.launches += 1;
        let (launch, folder) = (inside.launches, inside.folder(guest));
        if takes_upload && folder.left.is_none() {
            folder.left = folder.upload.take();
        }
        folder.reruns = options.reruns;
        if folder.left.is_some() && folder.result.is_none() && folder.runner.is_none() {
            folder.runner = Some(Runner { launch, step_began: now, waiting: None });
            self.start_step(RunnerId { id: guest.id.to_string(), launch }, false);
        }
        let is_silent = options.probe.is_some() && self.machine(&guest.id)?.tag(COMMIT_TAG) == Some("silent");
        let folder = self.enter(&guest.id)?.folder(guest);
        let progress = match folder.progress(options, now) {
            Progress::Ready(step) if is_silent => Progress::Unready(step),
            progress => progress,
        };
        Ok(Report { progress, restarts: folder.restarts })
    }

    fn folder_of(&mut self, runner_id: &RunnerId) -> Option<&mut Folder> {
        let now = self.now;
        let machine = self.lizard.machines.get_mut(&runner_id.id).filter(|machine| machine.is_alive(now))?;
        machine
            .inside
            .folders
            .iter_mut()
            .find(|folder| folder.runner.is_some_and(|runner| runner.launch == runner_id.launch))
    }

    fn start_step(&mut self, runner_id: RunnerId, is_rerun: bool) {
        let now = self.now;
        let Some(folder) = self.folder_of(&runner_id) else { return };
        let Some(&step) = folder.left.iter().flatten().next() else {
            folder.result = Some((WorkStep::Done, 0));
            return;
        };
        folder.runner = Some(Runner { launch: runner_id.launch, step_began: now, waiting: None });
        let is_server = folder.reruns;
        self.tell(format_args!("{} starts step {step}", runner_id.id));
        promises::on_step(self, &runner_id.id, step, is_rerun);

        let is_broken =
            step != WorkStep::Files && self.lizard.machines[&runner_id.id].tag(COMMIT_TAG) == Some("broken");
        let fails = self.chance(|weather| weather.step_failure) || (is_broken && !is_rerun);
        let is_endless = step == WorkStep::Command && !fails && (is_server || self.rng.u8(..6) == 0);
        if !is_endless {
            let longest = if step == WorkStep::Files || self.rng.bool() { 500 } else { 40_000 };
            let (duration, code) = (self.up_to(longest), if fails { self.rng.u8(1..) } else { 0 });
            self.later(duration, move |world| world.end_step(runner_id, step, code));
        }
    }

    fn end_step(&mut self, runner_id: RunnerId, step: WorkStep, code: u8) {
        self.tell(format_args!("step {step} of {} is due to exit with {code}", runner_id.id));
        let Some(folder) = self.folder_of(&runner_id) else { return };
        if step == WorkStep::Command && folder.reruns {
            folder.restarts += 1;
            if let Some(runner) = &mut folder.runner {
                runner.waiting = Some(code);
            }
            self.later(seconds(2), move |world| match world.folder_of(&runner_id) {
                Some(folder) if !folder.reruns => folder.result = Some((step, code)),
                _ => world.start_step(runner_id, true),
            });
        } else if step == WorkStep::Command || code != 0 {
            folder.result = Some((step, code));
        } else {
            if let Some(left) = &mut folder.left {
                left.retain(|other| *other != step);
            }
            self.start_step(runner_id, false);
        }
    }
}
