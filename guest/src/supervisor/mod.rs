//! The supervisor: a resident Python program that gives a sandbox what Lizard's exec lacks. That is exact bytes, input,
//! terminals, commands of any length that can be found again, files of any size, watches and kernels.
//!
//! ```text
//! one exec:  call.sh --- Request ---> supervisor --> commands, files, kernels
//!                    <-- Reply ------
//! ```
//!
//! Each user has a supervisor of its own, since only Lizard can start a program as another user. The first call after a
//! boot finds none, and [`Supervisor::start`] then installs it. From there on a short request takes one exec.
//!
//! A [`Request`] is sent once. Its [`Reply`] is a stream of [`Event`]s, which further calls read from where the last one
//! got to. Root in the guest can say anything, so all that it sends is bounded and parsed.

mod event;
mod reply;
mod request;

use std::sync::LazyLock;

pub use event::{ChangeKind, Entry, EntryKind, Event, Failure, FailureKind, Stream, Usage};
pub use reply::{Line, Reply, random_name};
pub use request::{Command, Request, Selector, Signal, Start, TerminalSize, Watch};

use crate::names::fill_in;

/// A supervisor outlives an upgrade of the gateway. So the number goes up with any change that an older supervisor, or an
/// older gateway, would not understand.
const FOLDER_PREFIX: &str = "/var/tmp/.lizard-supervisor-1@";
/// The variable that takes a call's message. Unlike an argument, it shows in no list of processes.
pub const MESSAGE_VARIABLE: &str = "LIZARD_REQUEST";
/// A longer request is uploaded. Lizard is known to take 32 KB in a variable.
pub const LONGEST_INLINE_REQUEST: usize = 30_000;

const CALL: &str = include_str!("../../scripts/supervisor/call.sh");
static START: LazyLock<String> = LazyLock::new(|| fill_in(include_str!("../../scripts/supervisor/start.sh")));
const INSTALL: &str = include_str!("../../lizard_supervisor/install.py");

macro_rules! package {
    ($($name:literal),+) => { &[$($name, include_str!(concat!("../../lizard_supervisor/", $name))),+] };
}

/// The name of each file, followed by its text.
#[rustfmt::skip]
const PACKAGE: &[&str] = package![
    "__init__.py", "charts.py", "common.py", "contexts.py", "files.py", "kernel.cjs", "kernel.py", "kernel.sh",
    "processes.py", "reply.py", "server.py", "usage.py", "watch.py"
];

/// The supervisor of one user. Its programs have to be run as that user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Supervisor {
    user: String,
}

impl Supervisor {
    /// `None` if no account could have this name.
    pub fn of(user: &str) -> Option<Self> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        ((1..=32).contains(&user.len()) && user.bytes().all(is_allowed)).then(|| Self { user: user.to_owned() })
    }

    /// The account that it runs as.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The program that installs and starts it, unless it runs. It is safe to repeat.
    pub fn start(&self) -> Vec<String> {
        let folder = self.folder();
        let head = ["/bin/sh", "-c", START.as_str(), "lizard", INSTALL, &folder];
        head.iter().chain(PACKAGE).map(|word| (*word).to_owned()).collect()
    }

    /// The program for one call, which takes a message of a [`Reply`] in [`MESSAGE_VARIABLE`].
    pub fn call(&self) -> Vec<String> {
        ["/bin/sh", "-c", CALL, "lizard", &self.folder(), &random_name()].map(str::to_owned).into()
    }

    /// Where to upload a request that is longer than [`LONGEST_INLINE_REQUEST`].
    pub fn upload_path(&self, reply: &Reply) -> String {
        format!("{}/{}.request", self.folder(), reply.name())
    }

    /// Where the bytes of a [`Line::File`] are, until the next call.
    pub fn download_path(&self, reply: &Reply) -> String {
        format!("{}/{}.reply", self.folder(), reply.name())
    }

    fn folder(&self) -> String {
        format!("{FOLDER_PREFIX}{}", self.user)
    }
}
