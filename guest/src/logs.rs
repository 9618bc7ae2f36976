//! Reading the output of steps while they run, and holding a job's sandbox until that is done.

use crate::{Call, Follow, Position, WorkFolder, WorkStep, names, scripts};

/// Where a held job's spec puts [`hold_script`], to run its command as `/bin/sh HOLD_PATH COMMAND...`.
pub const HOLD_PATH: &str = "/var/tmp/kubectl-lizard-hold.sh";

/// Runs a job's command with its two streams apart, and then keeps the job from ending until they have been read.
pub fn hold_script() -> &'static str {
    &scripts::HOLD
}

/// One reader of a start's logs. Each of its calls renews a lease, and while that lasts the sandbox keeps what the
/// reader has yet to read.
#[derive(Clone, Debug)]
pub struct LogReader {
    folder: WorkFolder,
    lease: String,
}

impl LogReader {
    /// A reader with a lease of its own.
    pub fn new(folder: WorkFolder) -> Self {
        Self { lease: format!("{}/{:016x}{}", folder.path(), fastrand::u64(..), names::LEASE), folder }
    }

    /// Finds a position that is more than this many lines before the end of a step's log, or else its beginning.
    pub fn seek(&self, step: WorkStep, lines: u32) -> Call<Position> {
        Call::new(&scripts::SEEK, &[&self.step_file(step, names::LOG), &lines.to_string()]).answered_by(|line| {
            let (segment, offset) = line.split_once(' ')?;
            Some(Position { segment: segment.parse().ok()?, offset: offset.parse().ok()? })
        })
    }

    /// Reads a step's log until the step has its result.
    pub fn follow(&self, step: WorkStep, from: Position) -> Follow {
        let files = vec![(self.step_file(step, names::LOG), from)];
        Follow::new(files, self.step_file(step, names::EXIT)).with_lease(self.lease.clone())
    }

    /// Reads the standard output, as file 0, and the standard error of a command that [`hold_script`] runs, until the
    /// command has ended and is being held.
    pub fn follow_held(&self) -> Follow {
        let log = |stream| (self.step_file(WorkStep::Command, &format!(".{stream}")), Position::default());
        Follow::new(vec![log(names::STDOUT), log(names::STDERR)], self.step_file(WorkStep::Command, names::HELD))
            .with_lease(self.lease.clone())
    }

    /// Reads only the result of the command, which it has once the disk has been flushed.
    pub fn follow_result(&self) -> Follow {
        Follow::new(Vec::new(), self.step_file(WorkStep::Command, names::EXIT))
    }

    /// Renews the lease, if it has begun, for a reader that is too busy to make its next call.
    pub fn renew(&self) -> Call<()> {
        Call::new(&scripts::RENEW, &[&self.lease])
    }

    /// Ends the lease.
    pub fn release(&self) -> Call<()> {
        Call::new(&scripts::RELEASE, &[&self.lease])
    }

    /// Ends the lease of the reader that a held command waits for, whether or not it has begun to read.
    pub fn release_held(&self) -> Call<()> {
        Call::new(&scripts::RELEASE, &[&self.lease, &format!("{}/{}", self.folder.path(), names::AWAITED)])
    }

    fn step_file(&self, step: WorkStep, suffix: &str) -> String {
        format!("{}/{}{suffix}", self.folder.path(), step.in_guest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steps_files_are_where_every_release_has_put_them() {
        let reader = LogReader::new(WorkFolder::of_start("abc"));
        let call = reader.follow(WorkStep::Setup(1), Position::default()).call(false);
        let stem = "/var/lib/lizard-operator/ba7816bf8f01cfea/setup-1";
        assert_eq!([&call.argv()[4], &call.argv()[9]], [&format!("{stem}.exit"), &format!("{stem}.log")]);
    }
}
