//! Why a request into a sandbox has failed.

use lizard_guest::{Unreadable, supervisor::Failure};

use crate::service::error::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GuestError {
    /// The sandbox never was, has ended, or is paused.
    NotRunning(String),
    /// The sandbox turned the request down, as it does for a file that is missing.
    Failed(Failure),
    Service(Error),
}

impl From<Error> for GuestError {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound(message)
            | Error::Conflict(message)
            | Error::Refused { lizard_status: 404 | 409, message, .. } => Self::NotRunning(message),
            other => Self::Service(other),
        }
    }
}

/// Why one call to Lizard gave no more lines.
pub(super) enum CallError {
    Refused(Box<lizard_client::Error>),
    /// The text follows "The call into the sandbox failed: ".
    Broken(String),
}

impl CallError {
    pub fn broken(why: impl Into<String>) -> Self {
        Self::Broken(why.into())
    }

    /// Whether the same call may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused(error) => matches!(error.status, None | Some(408 | 429 | 500..)),
            Self::Broken(_) => true,
        }
    }
}

impl From<Unreadable> for CallError {
    fn from(error: Unreadable) -> Self {
        Self::Broken(format!("{error}, or has a result of more than 32 MiB"))
    }
}

impl From<CallError> for GuestError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(error) => Error::from_relayed_call(*error).into(),
            CallError::Broken(why) => Error::upstream(format!("The call into the sandbox failed: {why}")).into(),
        }
    }
}
