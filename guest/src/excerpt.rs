//! Bounded parts of a command's output and of files, cut inside the sandbox so that the rest never travels.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Call, ScratchFolder, call::flag, names, scripts};

/// The program and arguments that run a command line in `folder`, with bash if the sandbox has it. `home` is made first.
pub fn shell_command(line: &str, folder: &str, home: &str, keeps_awake: bool) -> Vec<String> {
    let script = names::fill_in(include_str!("../scripts/excerpt/shell.sh"));
    ["/bin/sh", "-c", &script, "sh", home, folder, line, flag(keeps_awake)].map(str::to_owned).into()
}

/// How far a launched command has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub state: CommandState,
    /// It leads the group of the command's processes.
    pub pid: u32,
    /// Standard output and standard error.
    pub streams: [StreamSummary; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandState {
    Running,
    Exited(u8),
    /// The process that waited for it is gone, so its exit code is not known.
    Lost,
}

/// The beginning and the end of one stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamSummary {
    /// In bytes.
    pub size: u64,
    /// Whether some of it could not be written, as on a full disk.
    pub has_gap: bool,
    /// All of it, if `tail` is empty.
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

impl Summary {
    /// Waits at most `wait` for the command to end. A stream that is longer than `head` and `tail` together is cut.
    pub fn of(folder: &ScratchFolder, wait: Duration, head: usize, tail: usize) -> Call<Self> {
        let hundredths = wait.as_millis().div_ceil(10).to_string();
        Call::new(&scripts::SUMMARY, &[&folder.to_string(), &hundredths, &head.to_string(), &tail.to_string()])
            .answered_by(Self::read)
    }

    fn read(line: &str) -> Option<Self> {
        let mut fields = line.split(',');
        let state = match fields.next()? {
            "running" => CommandState::Running,
            "lost" => CommandState::Lost,
            code => CommandState::Exited(code.parse().ok()?),
        };
        let pid = fields.next()?.parse().unwrap_or_default();
        let mut stream = || {
            Some(StreamSummary {
                size: fields.next()?.parse().ok()?,
                has_gap: fields.next()? == "lost",
                head: BASE64_STANDARD.decode(fields.next()?).ok()?,
                tail: BASE64_STANDARD.decode(fields.next()?).ok()?,
            })
        };
        Some(Self { state, pid, streams: [stream()?, stream()?] })
    }
}

/// A part of a file, or of a folder's listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub kind: FileKind,
    /// Of the whole, in bytes. A file in `/proc` has none, whatever it holds.
    pub size: u64,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    /// A device, a pipe or a socket, which is not read.
    Special,
    Missing,
}

impl Excerpt {
    /// At most `length` bytes from `offset` on. `path` is absolute.
    pub fn of(path: &str, offset: u64, length: usize) -> Call<Self> {
        Call::new(&scripts::READ_EXCERPT, &[path, &offset.to_string(), &length.to_string()]).answered_by(Self::read)
    }

    fn read(line: &str) -> Option<Self> {
        let [kind, size, bytes] = line.split(',').collect::<Vec<_>>().try_into().ok()?;
        let kind = match kind {
            "file" => FileKind::File,
            "folder" => FileKind::Folder,
            "special" => FileKind::Special,
            "missing" => FileKind::Missing,
            _ => return None,
        };
        Some(Self { kind, size: size.parse().ok()?, bytes: BASE64_STANDARD.decode(bytes).ok()? })
    }
}
