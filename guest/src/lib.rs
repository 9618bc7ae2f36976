//! All that runs inside a sandbox, and typed calls to it. The guest needs only POSIX sh and its usual tools.
//!
//! ```text
//! scripts/steps   a Sandbox's files, setup and command   Work, Guest, WorkFolder
//! scripts/outputs a job's outputs and its whole log      Guest, Collection
//! scripts/exec    one command of any length, with input  ScratchFolder
//! scripts/copy    files and folders of any size          ScratchFolder
//! scripts/excerpt as much of either as a model can read  Summary, Excerpt
//! ```
//!
//! The one exception is the [`supervisor`], a Python program through which the gateway serves E2B's protocol.
//!
//! The operator installs and watches the steps:
//!
//! ```text
//! inspect --> empty --> upload the files and the work --> inspect --> launches the runner, once in each boot
//!                                                            ^             |
//!                                                            +--- polls ---+ state, exit files, logs
//! ```
//!
//! None of its calls lasts longer than a few seconds, so steps outlive both Lizard's limit on a command and the
//! operator. All that says whether a step has started is in the guest, beside the step. Root in the guest can say
//! anything, so its answer is read as one of a few words and numbers, and none of its text reaches a status or a log.
//!
//! The plugin has no key, so it is given each script as a [`Call`], to send through the gateway. Any of them may be
//! sent again after a lost reply, but for those that say otherwise.

mod call;
mod excerpt;
mod follow;
mod inspect;
mod layout;
mod line_endings;
mod logs;
mod names;
mod outputs;
mod progress;
mod scratch;
mod scripts;
pub mod supervisor;
mod work;

pub use call::{Call, Unreadable};
pub use excerpt::{CommandState, Excerpt, FileKind, StreamSummary, Summary, shell_command};
pub use follow::{Event, Follow, FollowError, Next, Position};
pub use inspect::{Answer, Guest, InspectOptions, Probe, ScriptError};
pub use layout::{Upload, WorkFolder};
pub use line_endings::ScriptDefect;
pub use logs::{HOLD_PATH, LogReader, hold_script};
pub use names::{COPIED_PATH, KEEPS_AWAKE, LONGEST_OUTPUT, OUTPUT_PART};
pub use outputs::{Collected, Collection};
pub use progress::{Progress, Report, WorkStep};
pub use scratch::{PART_SIZE, Packed, Placed, ScratchFolder, Stopped, await_copies_script};
pub use work::{File, Work, is_shell_name, restoring_variables};
