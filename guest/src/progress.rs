//! What a guest says of its work.

use std::fmt;

use crate::names::COMMAND_STEP;

/// The steps of a Sandbox's work, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkStep {
    Files,
    Setup(u8),
    Command,
    /// Past the last step of work that has no command.
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Nothing has been installed.
    Empty,
    /// It was installed, and something has removed it.
    Wiped,
    /// The runner has yet to say anything in this boot.
    Launching,
    /// At a step before the command.
    Running(WorkStep),
    /// Past those, but the probe has not answered.
    Unready(WorkStep),
    Ready(WorkStep),
    /// The command exited with this code, and will run again.
    Waiting(u8),
    /// The work has ended, at this step and with this code.
    Exited(WorkStep, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub progress: Progress,
    /// How often the command has exited in this sandbox, to be run again.
    pub restarts: u32,
}

impl WorkStep {
    /// Its name in the scripts, where brackets would be a pattern.
    pub(crate) fn in_guest(self) -> String {
        if let Self::Setup(index) = self { format!("setup-{index}") } else { self.to_string() }
    }

    /// From its name in the scripts or in a status.
    pub fn read(name: &str) -> Option<Self> {
        Some(match name {
            "files" => Self::Files,
            COMMAND_STEP => Self::Command,
            "done" => Self::Done,
            _ => Self::Setup(name.strip_prefix("setup")?.trim_matches(['-', '[', ']']).parse().ok()?),
        })
    }
}

impl fmt::Display for WorkStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files => f.write_str("files"),
            Self::Setup(index) => write!(f, "setup[{index}]"),
            Self::Command => f.write_str(COMMAND_STEP),
            Self::Done => f.write_str("done"),
        }
    }
}

impl Report {
    pub(crate) fn read(said: &str) -> Option<Self> {
        let words: Vec<&str> = said.lines().next_back()?.split(' ').collect();
        let ["lizard-operator", state, step, code, restarts] = words[..] else { return None };
        let (step, code) = (WorkStep::read(step), code.parse().ok()?);
        let progress = match state {
            "empty" => Progress::Empty,
            "wiped" => Progress::Wiped,
            "launching" => Progress::Launching,
            "running" => Progress::Running(step?),
            "unready" => Progress::Unready(step?),
            "ready" => Progress::Ready(step?),
            "waiting" => Progress::Waiting(code),
            "exited" => Progress::Exited(step?, code),
            _ => return None,
        };
        Some(Self { progress, restarts: restarts.parse().ok()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_known_words_and_numbers_are_read() {
        for (said, progress) in [
            ("lizard-operator exited setup-12 255 0\n", Some(Progress::Exited(WorkStep::Setup(12), 255))),
            ("a warning\nlizard-operator empty - 0 0\n", Some(Progress::Empty)),
            ("lizard-operator exited command 256 0\n", None),
            ("lizard-operator exited $(id) 0 0\n", None),
            ("lizard-operator ready command 0 -1\n", None),
            ("", None),
        ] {
            assert_eq!(Report::read(said).map(|report| report.progress), progress, "{said}");
        }
    }

    #[test]
    fn a_step_is_read_back_from_both_of_its_names() {
        for step in [WorkStep::Files, WorkStep::Setup(63), WorkStep::Command, WorkStep::Done] {
            assert_eq!([step.to_string(), step.in_guest()].map(|name| WorkStep::read(&name)), [Some(step); 2]);
        }
    }
}
