//! Where a sandbox's commands run: Linux namespaces that bubblewrap sets up, over directories of the host.
//!
//! ```text
//! Host ── Machine, one for each sandbox that needs one ─┬─ Disks, which outlast a pause
//!                                                       └─ Boot: the namespaces, until the next pause ── commands
//! ```
//!
//! Nothing exists on the host before it is first used, and each thing goes when its last owner drops it. No command
//! runs outside a boot. This keeps accidents in, and is not made to hold an attacker.

mod boot;
mod command;
mod command_table;
mod disk;
mod enter;
mod files;
mod host;
mod layout;
mod machine;
mod scratch;
mod terminal;

use std::io;

pub use self::boot::Boot;
pub use self::command::{Ending, Running, Stream};
pub use self::command_table::{Command, MAX_COMMANDS};
pub use self::disk::Disk;
pub use self::files::Entry;
pub use self::host::{Host, Tools};
pub use self::layout::User;
pub use self::machine::{Image, Machine, MachinePermit};
pub use self::terminal::Terminal;

/// Where the system's own programs are, whatever the user has put on `PATH`.
const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// Why something could not be done in a sandbox.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This host cannot isolate anything.
    #[error("lizard-emulator cannot isolate sandboxes here, so it runs nothing in them: {0}")]
    Unavailable(String),
    #[error("The sandbox was paused or ended during the call")]
    Stopped,
    #[error("The sandbox already runs {MAX_COMMANDS} commands")]
    Busy,
    /// Holds what kind of thing is missing.
    #[error("{0} not found")]
    NotFound(&'static str),
    /// The guest cannot do what was asked.
    #[error("{0}")]
    Refused(String),
    /// The host failed, as when its disk is full.
    #[error("lizard-emulator failed on its host: {0}")]
    Io(#[from] io::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::Io(errno.into())
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Does work that blocks, off the threads that serve calls.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

/// What a failed program said, on one line.
fn complaint(stderr: &[u8]) -> String {
    String::from_utf8_lossy(stderr).lines().collect::<Vec<_>>().join("; ")
}
