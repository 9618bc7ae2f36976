//! Reading the output of steps while they run, and holding a job's sandbox until that is done.

use crate::{Call, Follow, WorkFolder, WorkStep, names, scripts};

/// Where a held job's spec puts [`hold_script`], to run its command as `/bin/sh HOLD_PATH COMMAND...`.
pub const HOLD_PATH: &str = "/var/tmp/kubectl-lizard-hold.sh";

/// Runs a job's command, and then keeps the job from ending until its output has been read.
pub fn hold_script() -> &'static str {
    &scripts::HOLD
}

/// What a release says of the command's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Released {
    /// Whether it has ever been cut. A log that grew back between two calls was not seen to be.
    pub was_cut: bool,
}

impl WorkFolder {
    /// Reads a step's log until the step has its result.
    pub fn follow(&self, step: WorkStep) -> Follow {
        Follow::new(vec![self.step_file(step, names::LOG)], self.step_file(step, names::EXIT), None)
    }

    /// Reads the log of a command that [`hold_script`] runs, until the command has ended and is being held.
    pub fn follow_held(&self) -> Follow {
        self.follow(WorkStep::Command).until(self.step_file(WorkStep::Command, names::HELD))
    }

    /// Lets a held job end.
    pub fn release(&self) -> Call<Released> {
        Call::new(&scripts::RELEASE, &[self.path()]).answered_by(|line| Some(Released { was_cut: line == "cut" }))
    }

    /// Goes on from where `held` got to, until the command that was released has its result.
    pub fn follow_released(&self, held: Follow) -> Follow {
        held.until(self.step_file(WorkStep::Command, names::EXIT))
    }

    fn step_file(&self, step: WorkStep, suffix: &str) -> String {
        format!("{}/{}{suffix}", self.path(), step.in_guest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steps_files_are_where_every_release_has_put_them() {
        let call = WorkFolder::of_start("abc").follow(WorkStep::Setup(1)).call(false);
        let stem = "/var/lib/lizard-operator/ba7816bf8f01cfea/setup-1";
        assert_eq!([&call.argv()[4], &call.argv()[7]], [&format!("{stem}.exit"), &format!("{stem}.log")]);
    }
}
