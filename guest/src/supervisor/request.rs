//! What a supervisor can be asked. `OPERATIONS` in server.py has the other end.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A relative path is in the home of the user that the request is made for. All `data` is base64.
#[derive(Clone, Serialize)]
#[serde(tag = "operation", rename_all = "snake_case")]
pub enum Request {
    /// Does nothing.
    Ping,
    /// `Started`, any `Output`, and then `Exited` or `Killed`. The process goes on if its caller leaves.
    Start(Start),
    /// The same events, from now on.
    Attach {
        process: Selector,
    },
    /// A `Process` for each that runs.
    ListProcesses,
    Signal {
        process: Selector,
        signal: Signal,
    },
    /// Ends once the process, or its terminal, has taken all of it.
    SendInput {
        process: Selector,
        data: String,
    },
    CloseInput {
        process: Selector,
    },
    Resize {
        process: Selector,
        size: TerminalSize,
    },

    /// An `Entry`.
    Stat {
        path: String,
    },
    /// An `Entry` for all that is in a folder, in the order of their paths.
    ListFolder {
        path: String,
        depth: u32,
    },
    /// Makes its parents too. An `Entry`.
    MakeFolder {
        path: String,
    },
    /// An `Entry`.
    Move {
        source: String,
        destination: String,
    },
    /// Removes a folder with all that is in it. A path that is missing is no failure.
    Remove {
        path: String,
    },
    /// `Opened`, and then any `Content`.
    Read {
        path: String,
    },
    /// Keeps a piece of a large file for [`Self::Write`]. `offset` is the size of the pieces before it.
    Stage {
        upload: String,
        offset: u64,
        data: String,
    },
    /// Writes the staged pieces and then `data`, and makes the file's parents. An `Entry`.
    Write {
        path: String,
        upload: String,
        offset: u64,
        data: String,
        metadata: BTreeMap<String, String>,
    },

    /// `Watching`, and then each `Change` until the caller leaves.
    Watch(Watch),
    /// `Watching`, with the id of a watcher that collects changes.
    CreateWatcher(Watch),
    /// Each `Change` since the last time.
    ReadWatcher {
        id: String,
    },
    RemoveWatcher {
        id: String,
    },

    /// `RunCount`, and then any `Text`, `Result` and `Exception`. Without an `id` it runs in the language's default
    /// context. The code is interrupted if its caller leaves.
    RunCode {
        id: Option<String>,
        language: Option<String>,
        code: String,
        variables: BTreeMap<String, String>,
    },
    /// A `Context`.
    CreateContext {
        language: Option<String>,
        folder: Option<String>,
    },
    /// A `Context` for each.
    ListContexts,
    RestartContext {
        id: String,
    },
    RemoveContext {
        id: String,
    },

    /// A `Usage`.
    Usage,
}

impl Request {
    /// As it is sent.
    pub fn to_json(&self, user: &str) -> String {
        #[derive(Serialize)]
        struct ForUser<'a> {
            user: &'a str,
            #[serde(flatten)]
            request: &'a Request,
        }
        serde_json::to_string(&ForUser { user, request: self }).expect("every key is a string")
    }
}

#[derive(Clone, Serialize)]
pub struct Start {
    pub command: Command,
    /// Variables that it gets, and that are not listed with it.
    pub extra_variables: BTreeMap<String, String>,
    pub terminal: Option<TerminalSize>,
    /// Without this or a terminal, its input is empty.
    pub has_input: bool,
    /// After which it is killed.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    /// They are added to the sandbox's own.
    pub variables: BTreeMap<String, String>,
    /// The user's home, if it is unset.
    pub folder: Option<String>,
    /// Any text, by which a [`Selector`] can find it.
    pub tag: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selector {
    Pid(u32),
    Tag(String),
}

#[derive(Clone, Copy, Serialize)]
pub enum Signal {
    #[serde(rename = "SIGTERM")]
    Terminate,
    #[serde(rename = "SIGKILL")]
    Kill,
}

#[derive(Clone, Copy, Serialize)]
pub struct TerminalSize {
    pub columns: u16,
    pub rows: u16,
}

#[derive(Clone, Serialize)]
pub struct Watch {
    pub path: String,
    pub is_recursive: bool,
    /// Whether each change comes with the entry that it is about.
    pub with_entries: bool,
}
