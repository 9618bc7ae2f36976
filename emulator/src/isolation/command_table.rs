//! What a command is, and the table of those that run in a boot.

use std::collections::BTreeMap;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::User;

pub const MAX_COMMANDS: usize = 32;

/// What to run.
#[derive(Clone, Default)]
pub struct Command {
    /// The program is looked for on the guest's `PATH`.
    pub argv: Vec<String>,
    /// Besides the user's own, which they override.
    pub envs: BTreeMap<String, String>,
    pub user: User,
    /// An absolute path.
    pub directory: String,
}

/// The commands that `Boot::run` has started and that still run, by their ids in the guest.
pub(super) type Commands = Mutex<BTreeMap<i32, (Command, Timestamp)>>;
