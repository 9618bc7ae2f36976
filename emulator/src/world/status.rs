//! The values of a sandbox's `status` that the emulator acts on.

/// The status in which a sandbox serves.
pub const RUNNING: &str = "running";
pub const PAUSING: &str = "pausing";
pub const PAUSED: &str = "paused";
pub const RESUMING: &str = "resuming";
