//! Commands and copies that last no longer than their caller, each in a folder of its own.
//!
//! One command at Lizard lasts at most ten minutes, has no input, and gives at most 512 KiB, as lines of text. So the
//! user's command runs detached and writes to files, which a row of short calls reads as base64.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Call, Follow, Position, call::flag, names, scripts, work::words};

/// On disk, where `/tmp` may be in memory.
const PREFIX: &str = "/var/tmp/kubectl-lizard-";
/// The size of the parts in which a copy travels, since Lizard serves no file over 15 MiB.
pub const PART_SIZE: u64 = 2 << 20;

/// An entry of `setup` that keeps a job's command from starting until there is a file at [`crate::COPIED_PATH`].
pub fn await_copies_script() -> String {
    names::fill_in(include_str!("../scripts/copy/await.sh"))
}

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
    /// Whether all that is still there could be read.
    pub is_complete: bool,
}

/// Where an upload went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placed {
    /// At the path itself.
    At,
    /// Under its name, in the folder at the path.
    Inside,
}

impl ScratchFolder {
    /// A folder that nothing else uses. The first call or upload makes it.
    pub fn random() -> Self {
        let word: String = std::iter::repeat_with(|| fastrand::digit(36)).take(12).collect();
        Self(format!("{PREFIX}{word}"))
    }

    /// The folder that has this [`Self::id`], if it is one.
    pub fn with_id(id: &str) -> Option<Self> {
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_id.then(|| Self(format!("{PREFIX}{id}")))
    }

    /// The word that tells it from any other.
    pub fn id(&self) -> &str {
        &self.0[PREFIX.len()..]
    }

    /// Makes the folder ahead of an upload, so that only root can read that. Says whether there is room.
    pub fn prepare(&self) -> Call<bool> {
        Call::new(&scripts::PREPARE, &[&self.0]).answered_by(|line| Some(line == "ready"))
    }

    /// Starts a program, detached. However often this is sent, the program runs once.
    pub fn launch(&self, command: &[String], has_input: bool) -> Call<()> {
        let claim = self.claim();
        let mut arguments = vec![scripts::EXEC_RUNNER.as_str(), &self.0, &claim, flag(has_input)];
        arguments.extend(command.iter().map(String::as_str));
        Call::new(&scripts::LAUNCH, &arguments)
    }

    /// Gives the program a piece of its input. Pieces are numbered from 0, and an empty one is the last.
    pub fn feed(&self, number: u64, bytes: &[u8]) -> Call<()> {
        Call::new(&scripts::FEED, &[&self.0, &number.to_string(), &BASE64_STANDARD.encode(bytes)])
    }

    /// Reads the program's standard output as file 0 and its standard error as file 1, from these offsets.
    pub fn follow(&self, offsets: [u64; 2]) -> Follow {
        let files = [names::STDOUT, names::STDERR].into_iter().zip(offsets);
        let files = files.map(|(name, offset)| (self.file(name), Position { segment: 0, offset }));
        Follow::new(files.collect(), self.file(names::EXIT_CODE)).with_runner(self.file(names::RUNNER_PID))
    }

    /// Ends the program with its children, if it runs, and removes the folder. If a launch may still be on its way, an
    /// empty file stays to turn that away.
    pub fn remove(&self, may_be_launched: bool) -> Call<Stopped> {
        let read = |line: &str| Some(if line == "killed" { Stopped::Killed } else { Stopped::Gracefully });
        Call::new(&scripts::STOP, &[&self.0, &self.claim(), flag(may_be_launched)]).answered_by(read)
    }

    /// Ends the program with its children, if it runs, and leaves its output.
    pub fn stop(&self) -> Call<()> {
        Call::new(&scripts::STOP_AND_KEEP, &[&self.0, &self.claim(), flag(true)])
    }

    /// The files that have the program's standard output and standard error.
    pub fn output_paths(&self) -> [String; 2] {
        [names::STDOUT, names::STDERR].map(|name| self.file(name))
    }

    /// The file that has the program's exit code, once it has ended.
    pub fn exit_code_path(&self) -> String {
        self.file(names::EXIT_CODE)
    }

    /// The path and the text of a script that runs a program on a terminal, or a shell if `command` is empty.
    pub fn terminal_script(&self, command: &[String]) -> (String, String) {
        let arguments = words([&self.0, &self.terminal_sign()].into_iter().chain(command));
        (self.file(names::TERMINAL), format!("set -- \"$1\" {arguments}\n{}", *scripts::TERMINAL))
    }

    /// What to type into the shell of a new terminal, to have it run that script.
    pub fn terminal_line(&self) -> String {
        format!(" unset HISTFILE; exec /bin/sh {} \"$0\"\n", self.file(names::TERMINAL))
    }

    /// What that script prints just before the program starts.
    pub fn terminal_sign(&self) -> String {
        format!("[{}]", self.id())
    }

    /// Reads only the exit code of the program on the terminal.
    pub fn follow_terminal(&self) -> Follow {
        Follow::new(Vec::new(), self.file(names::EXIT_CODE))
    }

    /// Where to upload a part for [`Self::place`]. Parts are numbered from 0.
    pub fn upload_path(&self, number: u64) -> String {
        self.file(&number.to_string())
    }

    /// Joins uploaded parts of `size` bytes in all at `path`, or at `name` inside it if that is a folder. With a mode the
    /// parts are a file, and without one a folder's tar archive. It must run only once, so [`Self::launch`] it.
    pub fn place(&self, size: u64, path: &str, name: &str, mode: Option<u32>) -> Call<Placed> {
        let (parts, mode) = (size.div_ceil(PART_SIZE), mode.map(|mode| format!("{mode:o}")).unwrap_or_default());
        Call::new(&scripts::PLACE, &[&self.0, &parts.to_string(), &size.to_string(), path, name, &mode])
            .answered_by(|line| Some(if line == "inside" { Placed::Inside } else { Placed::At }))
    }

    /// Gets a file or a folder ready for [`Self::cut`]. Its standard error has a line on each thing that was left out or
    /// changed meanwhile. It must run only once, so [`Self::launch`] it.
    pub fn pack(&self, path: &str) -> Call<Packed> {
        Call::new(&scripts::PACK, &[&self.0, path]).answered_by(|line| {
            let [size, mode, extent] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
            let mode = u32::from_str_radix(mode, 8).ok();
            Some(Packed { size: size.parse().ok()?, mode, is_complete: extent == "complete" })
        })
    }

    /// Puts one part of what was packed at its [`Self::download_path`].
    pub fn cut(&self, number: u64) -> Call<()> {
        Call::new(&scripts::CUT, &[&self.0, &number.to_string(), &PART_SIZE.to_string()])
    }

    /// Where a part is, until the next one is cut.
    pub fn download_path(&self, number: u64) -> String {
        self.file(&format!("{}{number}", names::PART))
    }

    /// The file that says that the program has been started. It is beside the folder, so that it can outlast that.
    fn claim(&self) -> String {
        self.0.replace("/kubectl-", "/.kubectl-")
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
