//! The one error of every operation, sorted by what the caller does next. Each protocol picks its own codes for it.

use std::collections::BTreeMap;

use lizard_client::Class;
use lizard_daemon::cluster;
use serde_json::Value;

use crate::auth;

const KEY_REJECTED: &str = "Lizard does not accept the gateway's API key: put a valid one into its Secret";

/// Every text is a message for the caller, which names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// Come with another token.
    Unauthenticated(String),
    /// RBAC, a policy or a limit of the operator forbids it. Ask for less, or ask an administrator.
    Forbidden(String),
    /// Correct the request.
    Invalid(String),
    /// Choose another size for the volume.
    InvalidSize { problem: SizeProblem, message: String },
    /// Send less.
    TooLarge(String),
    /// The object never was, has ended, or is in another namespace.
    NotFound(String),
    /// The object is in no state for this. Change its state first.
    Conflict(String),
    /// Pay at Lizard.
    PaymentRequired { message: String, details: LizardDetails },
    /// A quota, a budget or Lizard's plan has no room. Try again when something has ended.
    LimitReached { message: String, details: LizardDetails },
    /// Too many sandboxes were started lately. Start this one later.
    StartsLimited { message: String, details: LizardDetails },
    /// There are too many requests of any kind. Wait, and try again.
    Throttled { message: String, retry_after_seconds: u64 },
    /// Try another region.
    RegionUnavailable(String),
    /// Try again.
    Unavailable(String),
    /// The wait for the operator is over, and the operator may still get there. Look before trying again.
    TimedOut(String),
    /// Lizard failed, or the gateway's way to it is set up wrongly. There is nothing that the caller can correct.
    Upstream { message: String, details: LizardDetails },
    /// Lizard itself turned the request down, with this status. Do what a direct caller of Lizard would.
    Refused { lizard_status: u16, message: String, details: LizardDetails },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizeProblem {
    TooSmall,
    WouldShrink,
}

/// What Lizard said besides its words. It is empty if the error is not Lizard's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LizardDetails {
    pub code: Option<String>,
    pub retry_after_seconds: Option<u64>,
    /// Such as the limit that was reached, or where to pay, under Lizard's names.
    pub fields: BTreeMap<String, Value>,
}

impl Error {
    pub(super) fn limit_reached(message: impl Into<String>) -> Self {
        Self::LimitReached { message: message.into(), details: LizardDetails::default() }
    }

    pub(super) fn upstream(message: impl Into<String>) -> Self {
        Self::Upstream { message: message.into(), details: LizardDetails::default() }
    }

    /// For Lizard's answer to the caller's own request.
    pub(super) fn from_relayed_call(error: lizard_client::Error) -> Self {
        Self::from_lizard(error, "")
    }

    /// For a request that the gateway makes of its own accord. Trouble with the key is never the caller's there.
    pub(super) fn from_own_call(error: lizard_client::Error) -> Self {
        let is_about_the_key = error.class == Class::Unauthorized;
        match Self::from_lizard(error, "Lizard: ") {
            Self::Refused { message, details, .. } if is_about_the_key => Self::Upstream { message, details },
            other => other,
        }
    }

    fn from_lizard(error: lizard_client::Error, prefix: &str) -> Self {
        let message = format!("{prefix}{}", error.message);
        let details = LizardDetails {
            code: error.code,
            retry_after_seconds: error.retry_after.map(|wait| wait.as_secs_f64().ceil() as u64),
            fields: error.details,
        };
        match error.status {
            // Passing this on would send the caller to look at its own token.
            Some(401) => {
                tracing::warn!("{KEY_REJECTED}");
                Self::upstream(format!("{prefix}{KEY_REJECTED}"))
            }
            Some(lizard_status @ (408 | 500..)) => Self::Refused { lizard_status, message, details },
            // A proxy's 404 must not read as a file or a sandbox that is missing.
            Some(lizard_status @ 400..) if error.class != Class::OutcomeUnknown => {
                Self::Refused { lizard_status, message, details }
            }
            _ => Self::Upstream { message, details },
        }
    }

    /// Priority and fairness gives its wait only in a header, which kube does not keep.
    fn api_server_is_busy(error: &cluster::Error) -> Self {
        Self::Throttled {
            message: "The Kubernetes API server has too many requests: try again shortly".to_owned(),
            retry_after_seconds: error.retry_after_seconds.unwrap_or(1).into(),
        }
    }
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        let message = format!("Kubernetes refused: {error}");
        match error.code {
            // The API server gives a full ResourceQuota no reason of its own, so only its words tell it from RBAC.
            Some(403) if message.contains("exceeded quota") => Self::limit_reached(message),
            Some(400 | 422) => Self::Invalid(lizard_crds::spec_policy::without_preamble(&message)),
            Some(403) => Self::Forbidden(message),
            Some(404) => Self::NotFound(message),
            Some(409) => Self::Conflict(message),
            Some(413) => Self::TooLarge(message),
            Some(429) => Self::api_server_is_busy(&error),
            _ => Self::Unavailable(format!("The Kubernetes API server failed: {error}")),
        }
    }
}

impl From<auth::Error> for Error {
    fn from(error: auth::Error) -> Self {
        match error {
            auth::Error::Unauthenticated(message) => Self::Unauthenticated(message),
            auth::Error::Forbidden(message) => Self::Forbidden(message),
            auth::Error::ReviewFailed(cause) if cause.code == Some(429) => Self::api_server_is_busy(&cause),
            auth::Error::ReviewFailed(_) => {
                Self::Unavailable("The Kubernetes API server could not be asked about this call: try again".to_owned())
            }
        }
    }
}
