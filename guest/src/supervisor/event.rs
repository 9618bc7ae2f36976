//! What a supervisor answers. [`super::Request`] says which events each request gets.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::request::Command;

/// All `data` is base64.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The last event of any request that fails.
    Failed(Failure),
    /// Comes first in a list of processes, and before the failure to find one: this user has a supervisor too.
    OtherUser {
        name: String,
    },

    Started {
        pid: u32,
    },
    Output {
        stream: Stream,
        data: String,
    },
    Exited {
        code: i32,
    },
    /// `signal` is in words, such as `killed`.
    Killed {
        signal: String,
    },
    Process {
        pid: u32,
        command: Command,
    },

    Entry(Entry),
    /// A large file in `/proc` has no size until it has been read.
    Opened {
        size: Option<u64>,
    },
    Content {
        data: String,
    },
    Watching {
        id: String,
    },
    /// `name` is the path below the folder that is watched.
    Change {
        kind: ChangeKind,
        name: String,
        entry: Option<Entry>,
    },

    Context {
        id: String,
        language: String,
        folder: String,
    },
    /// How many runs the kernel has begun, this one included.
    RunCount {
        count: u64,
    },
    /// `time` is in nanoseconds since 1970.
    Text {
        stream: Stream,
        text: String,
        time: u64,
    },
    /// A value that was displayed, or the main one that the code ended with, in formats such as `text` and `png`.
    Result {
        is_main: bool,
        formats: Map<String, Value>,
    },
    Exception {
        name: String,
        value: String,
        traceback: String,
    },

    Usage(Usage),
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Invalid,
    NotFound,
    AlreadyExists,
    PermissionDenied,
    NoSpace,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    Stdout,
    Stderr,
    Terminal,
}

/// A file, a folder or a link. A link has the kind and the mode of what it leads to.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Entry {
    pub name: String,
    pub path: String,
    pub kind: EntryKind,
    pub size: u64,
    pub mode: u32,
    /// As `ls -l` has them.
    pub permissions: String,
    pub owner: String,
    pub group: String,
    /// Seconds since 1970, and nanoseconds.
    pub modified: (i64, i32),
    pub link_target: Option<String>,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File,
    Folder,
    BrokenLink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Create,
    Write,
    Remove,
    Rename,
    Chmod,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Usage {
    pub cpus: u32,
    pub cpu_percent: f64,
    pub memory_total: u64,
    pub memory_used: u64,
    pub memory_cached: u64,
    pub disk_total: u64,
    pub disk_used: u64,
}
