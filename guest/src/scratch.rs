//! Commands and copies that last no longer than their caller, each in a folder of its own.
//!
//! One command at Lizard lasts at most ten minutes, has no input, and gives at most 512 KiB, as lines of text. So the
//! user's command runs detached and writes to files, which a row of short calls reads as base64.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Call, Follow, call::flag, names, scripts};

/// On disk, where `/tmp` may be in memory.
const PREFIX: &str = "/var/tmp/kubectl-lizard-";
/// The size of the parts in which a copy travels, since Lizard serves no file over 15 MiB.
pub const PART_SIZE: u64 = 2 << 20;

/// The folder of one command or one copy. It prints as its path.
#[derive(Clone, Debug)]
pub struct ScratchFolder(String);

/// How a command was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stopped {
    /// It had ended, or SIGTERM was enough.
    Gracefully,
    /// It still ran 3 s after SIGTERM.
    Killed,
}

/// What is ready to be downloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packed {
    /// In bytes.
    pub size: u64,
    /// A file's permissions. Without them it is a folder's tar archive.
    pub mode: Option<u32>,
}

impl ScratchFolder {
    /// A folder that nothing else uses. The first call or upload makes it.
    pub fn random() -> Self {
        let word: String = std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect();
        Self(format!("{PREFIX}{word}"))
    }

    /// Starts a program, detached.
    pub fn launch(&self, command: &[String], has_input: bool) -> Call<()> {
        let mut arguments = vec![scripts::EXEC_RUNNER.as_str(), &self.0, flag(has_input)];
        arguments.extend(command.iter().map(String::as_str));
        Call::new(&scripts::LAUNCH, &arguments)
    }

    /// Gives the program a piece of its input. Pieces are numbered from 0, and an empty one is the last.
    pub fn feed(&self, number: u64, bytes: &[u8]) -> Call<()> {
        Call::new(&scripts::FEED, &[&self.0, &number.to_string(), &BASE64_STANDARD.encode(bytes)])
    }

    /// Reads the program's standard output as file 0 and its standard error as file 1, and then removes the folder.
    pub fn follow(&self) -> Follow {
        let files = vec![self.file(names::STDOUT), self.file(names::STDERR)];
        Follow::new(files, self.file(names::EXIT_CODE), Some(self.file(names::RUNNER_PID)))
    }

    /// Ends the program with its children, and removes the folder.
    pub fn stop(&self) -> Call<Stopped> {
        let read = |line: &str| Some(if line == "killed" { Stopped::Killed } else { Stopped::Gracefully });
        Call::new(&scripts::STOP, &[&self.0]).answered_by(read)
    }

    /// Where to upload a part for [`Self::place`]. Parts are numbered from 0.
    pub fn upload_path(&self, number: u64) -> String {
        self.file(&number.to_string())
    }

    /// Joins uploaded parts at `path`, or at `name` inside it if that is a folder. With a mode the parts are a file, and
    /// without one a folder's tar archive.
    pub fn place(&self, parts: u64, path: &str, name: &str, mode: Option<u32>) -> Call<()> {
        let mode = mode.map(|mode| format!("{mode:o}")).unwrap_or_default();
        Call::new(&scripts::PLACE, &[&self.0, &parts.to_string(), path, name, &mode])
    }

    /// Gets a file or a folder ready for [`Self::cut`].
    pub fn pack(&self, path: &str) -> Call<Packed> {
        Call::new(&scripts::PACK, &[&self.0, path]).answered_by(|line| {
            let (size, mode) = line.split_once(' ')?;
            Some(Packed { size: size.parse().ok()?, mode: u32::from_str_radix(mode, 8).ok() })
        })
    }

    /// Puts one part of what was packed at [`Self::download_path`].
    pub fn cut(&self, number: u64) -> Call<()> {
        Call::new(&scripts::CUT, &[&self.0, &number.to_string(), &PART_SIZE.to_string()])
    }

    /// Where the part is that was last cut.
    pub fn download_path(&self) -> String {
        self.file(names::PART)
    }

    /// Removes the folder.
    pub fn remove(&self) -> Call<()> {
        Call::new(&scripts::REMOVE, &[&self.0])
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.0)
    }
}

impl fmt::Display for ScratchFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
