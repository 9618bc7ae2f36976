//! What runs inside a sandbox, and typed calls to it. The guest needs only POSIX sh and its usual tools.
//!
//! ```text
//! inspect --> empty --> upload the files and the work --> inspect --> launches the runner, once in each boot
//!                                                            ^             |
//!                                                            +--- polls ---+ state, exit files, logs
//! ```
//!
//! No call lasts longer than a few seconds, so steps outlive both Lizard's limit on a command and the operator. All that
//! says whether a step has started is in the guest, beside the step. Root in the guest can say anything, so its answer
//! is read as one of a few words and numbers, and none of its text reaches a status or a log.

mod inspect;
mod layout;
mod progress;
mod work;

pub use inspect::{Answer, Guest, InspectOptions, Probe, ScriptError};
pub use layout::{Upload, WorkFolder};
pub use progress::{Progress, Report, WorkStep};
pub use work::{File, Work, restoring_variables};
