//! What the process exits with.

pub type Code = u8;

pub const FAILURE: Code = 1;
pub const WRONG_USAGE: Code = 2;
/// A shell reports a death by a signal as this plus the signal's number.
pub const SIGNALLED: Code = 128;
pub const SIGPIPE: Code = 13;
