//! A model of the scripts inside a sandbox: steps take time, leave a result or die with their boot.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lizard_client::{Class, State};
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::{Guest, InspectOptions, Progress, Report, WorkStep};

use crate::simulation::{promises, world::World};
use super::{Answer, error};

/// What a sandbox has on its disk, and what runs in it.
#[derive(Default)]
pub struct Inside {
    pub boot: u32,
    folders: Vec<Folder>,
    /// The steps that have started in this boot.
    pub started: BTreeSet<String>,
    launches: u32,
}

/// One start's work.
struct Folder {
    guest: Guest,
    upload: Option<Vec<WorkStep>>,
    /// The steps that have no exit file, once the work is installed.
    left: Option<Vec<WorkStep>>,
    result: Option<(WorkStep, u8)>,
    reruns: bool,
    restarts: u32,
    runner: Option<Runner>,
}

#[derive(Clone, Copy)]
struct Runner {
    launch: u32,
    step_began: Timestamp,
    /// The command's last exit code, while it waits to run again.
    waiting: Option<u8>,
}

/// Which runner something is due for. That may have died by then.
#[derive(Clone)]
struct QueuePosition {
    id: String,
    launch: u32,
}

impl Folder {
    fn empty(guest: &Guest) -> Self {
        Self { guest: guest.clone(), upload: None, left: None, result: None, reruns: false, restarts: 0, runner: None }
    }

    fn progress(&self, orders: &InspectOptions, now: Timestamp) -> Progress {
        let has_run_for = |time| self.runner.is_none_or(|it| now >= it.step_began.plus(time));
        let serving = |step| match orders.probe.is_none() || has_run_for(seconds(4)) {
            true => Progress::Ready(step),
            false => Progress::Unready(step),
        };
        match (&self.left, self.result, self.runner.and_then(|it| it.waiting)) {
            (None, ..) if orders.was_installed => Progress::Wiped,
            (None, ..) => Progress::Empty,
            (_, Some((WorkStep::Done, _)), _) => serving(WorkStep::Done),
            (_, Some((step, code)), _) => Progress::Exited(step, code),
            (_, None, Some(code)) => Progress::Waiting(code),
            (Some(left), ..) if left[0] == WorkStep::Command => serving(left[0]),
            (Some(left), ..) if left[0] == WorkStep::Files => Progress::Launching,
            (Some(left), ..) => Progress::Running(left[0]),
        }
    }
}

impl Inside {
    /// Files stay, and every process dies.
    pub fn shut_down(&mut self) {
        self.boot += 1;
        self.started.clear();
        self.folders.iter_mut().for_each(|folder| folder.runner = None);
    }

    /// Root in the guest removes the operator's folder.
    pub fn wipe(&mut self) {
        self.folders.clear();
    }

    pub fn has_exited(&self) -> bool {
        self.folders.iter().any(|folder| folder.result.is_some_and(|(step, _)| step != WorkStep::Done))
    }

    /// Whether its work has come to an end, or is being done.
    pub fn is_under_way(&self) -> bool {
        self.folders.iter().any(|folder| folder.result.is_some() || folder.runner.is_some())
    }

    fn folder(&mut self, guest: &Guest) -> &mut Folder {
        let index = self.folders.iter().position(|folder| folder.guest == *guest).unwrap_or_else(|| {
            self.folders.push(Folder::empty(guest));
            self.folders.len() - 1
        });
        &mut self.folders[index]
    }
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
    pub fn inspect(&mut self, guest: &Guest, orders: &InspectOptions, takes_upload: bool) -> Answer<Report> {
        let (now, inside) = (self.now, self.enter(&guest.id)?);
        inside.launches += 1;
        let (launch, folder) = (inside.launches, inside.folder(guest));
        if takes_upload && folder.left.is_none() {
            folder.left = folder.upload.take();
        }
        folder.reruns = orders.reruns;
        if folder.left.is_some() && folder.result.is_none() && folder.runner.is_none() {
            folder.runner = Some(Runner { launch, step_began: now, waiting: None });
            self.start_step(QueuePosition { id: guest.id.to_string(), launch }, false);
        }
        let folder = self.enter(&guest.id)?.folder(guest);
        Ok(Report { progress: folder.progress(orders, now), restarts: folder.restarts })
    }

    fn folder_at(&mut self, place: &QueuePosition) -> Option<&mut Folder> {
        let now = self.now;
        let machine = self.lizard.machines.get_mut(&place.id).filter(|it| it.is_alive(now))?;
        machine.inside.folders.iter_mut().find(|it| it.runner.is_some_and(|runner| runner.launch == place.launch))
    }

    fn start_step(&mut self, place: QueuePosition, is_rerun: bool) {
        let now = self.now;
        let Some(folder) = self.folder_at(&place) else { return };
        let Some(&step) = folder.left.iter().flatten().next() else {
            folder.result = Some((WorkStep::Done, 0));
            return;
        };
        folder.runner = Some(Runner { launch: place.launch, step_began: now, waiting: None });
        let is_server = folder.reruns;
        self.tell(format_args!("{} starts step {step}", place.id));
        promises::on_step(self, &place.id, step, is_rerun);

        let fails = self.chance(|it| it.step_failure);
        let is_endless = step == WorkStep::Command && !fails && (is_server || self.rng.u8(..6) == 0);
        if !is_endless {
            let longest = if step == WorkStep::Files || self.rng.bool() { 500 } else { 40_000 };
            let (duration, code) = (self.up_to(longest), if fails { self.rng.u8(1..) } else { 0 });
            self.later(duration, move |world| world.end_step(place, step, code));
        }
    }

    fn end_step(&mut self, place: QueuePosition, step: WorkStep, code: u8) {
        self.tell(format_args!("step {step} of {} is due to exit with {code}", place.id));
        let Some(folder) = self.folder_at(&place) else { return };
        if step == WorkStep::Command && folder.reruns {
            folder.restarts += 1;
            folder.runner.iter_mut().for_each(|runner| runner.waiting = Some(code));
            self.later(seconds(2), move |world| match world.folder_at(&place) {
                Some(folder) if !folder.reruns => folder.result = Some((step, code)),
                _ => world.start_step(place, true),
            });
        } else if step == WorkStep::Command || code != 0 {
            folder.result = Some((step, code));
        } else {
            folder.left.iter_mut().for_each(|left| left.retain(|other| *other != step));
            self.start_step(place, false);
        }
    }
}
