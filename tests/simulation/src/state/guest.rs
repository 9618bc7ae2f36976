//! What is inside a sandbox: the folders of the operator's scripts, and the step that runs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::{Guest, InspectOptions, Progress, WorkStep};

/// What a sandbox has on its disk, and what runs in it.
#[derive(Default)]
pub struct Inside {
    pub boot: u32,
    pub folders: Vec<Folder>,
    /// The steps that have started in this boot.
    pub started: BTreeSet<String>,
    pub launches: u32,
    /// Until when a process runs that a call has started.
    pub busy_until: Timestamp,
}

/// One start's work.
pub struct Folder {
    pub guest: Guest,
    pub upload: Option<Vec<WorkStep>>,
    /// The steps that have no exit file, once the work is installed.
    pub left: Option<Vec<WorkStep>>,
    pub result: Option<(WorkStep, u8)>,
    pub reruns: bool,
    pub restarts: u32,
    pub runner: Option<Runner>,
}

#[derive(Clone, Copy)]
pub struct Runner {
    pub launch: u32,
    pub step_began: Timestamp,
    /// The command's last exit code, while it waits to run again.
    pub waiting: Option<u8>,
}

impl Folder {
    fn empty(guest: &Guest) -> Self {
        Self { guest: guest.clone(), upload: None, left: None, result: None, reruns: false, restarts: 0, runner: None }
    }

    pub fn progress(&self, options: &InspectOptions, now: Timestamp) -> Progress {
        let has_run_for = |time| self.runner.is_none_or(|runner| now >= runner.step_began.plus(time));
        let serving = |step| match options.probe.is_none() || has_run_for(seconds(4)) {
            true => Progress::Ready(step),
            false => Progress::Unready(step),
        };
        match (&self.left, self.result, self.runner.and_then(|runner| runner.waiting)) {
            (None, ..) if options.was_installed => Progress::Wiped,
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
        self.busy_until = Timestamp::MIN;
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

    pub fn folder(&mut self, guest: &Guest) -> &mut Folder {
        let index = self.folders.iter().position(|folder| folder.guest == *guest).unwrap_or_else(|| {
            self.folders.push(Folder::empty(guest));
            self.folders.len() - 1
        });
        &mut self.folders[index]
    }
}
