//! Checks of the arguments that several tools have.

use std::time::Duration;

use crate::service::{Error, excerpts::WORKSPACE};

/// Some clients give a call up after a minute, and the model should get to see the output before that.
const DEFAULT_TIMEOUT_SECONDS: u64 = 50;
pub const LONGEST_TIMEOUT_SECONDS: u64 = 600;
/// Linux's limit.
const LONGEST_PATH: usize = 4096;

pub fn timeout(seconds: Option<u64>) -> Result<Duration, Error> {
    match seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS) {
        seconds @ 1..=LONGEST_TIMEOUT_SECONDS => Ok(Duration::from_secs(seconds)),
        _ => Err(Error::Invalid(format!(
            "timeout_seconds is out of range: write from 1 to {LONGEST_TIMEOUT_SECONDS}. For more, use run_command with background"
        ))),
    }
}

/// The absolute form of the path in the argument `name`.
pub fn absolute(name: &str, path: &str) -> Result<String, Error> {
    if path.is_empty() || path.len() > LONGEST_PATH || path.contains('\0') {
        return Err(Error::Invalid(format!("{name} is no path: write 1 to {LONGEST_PATH} bytes, with no NUL")));
    }
    Ok(match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("/root{rest}"),
        _ if path.starts_with('/') => path.to_owned(),
        _ => format!("{WORKSPACE}/{path}"),
    })
}
