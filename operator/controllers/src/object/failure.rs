//! What the status shows when an action fails.

use lizard_crds::Reason;
use lizard_daemon::cluster;

use super::{Cause, State, Verdict};

const TO_BOOT_AGAIN: &str =
    "The sandbox is paused. For another try, edit the spec, with updatePolicy: Recreate if the field is a fixed one";

/// An action that did not succeed.
pub type Failure = lizard_runtime::Failure<Cause>;

/// What the status shows when an action fails.
#[derive(Clone, Debug)]
pub enum OnFailure<S> {
    /// Nothing. An outage is no reason to rewrite every running Sandbox.
    Retry,
    /// These fields, with the cause. Even a refusal is retried: cleanup never gives up.
    Report(S),
    /// As `Report`, but a refusal stalls the object until its spec changes.
    ReportOrStall(S),
    /// As `ReportOrStall`, but the stall also ends when the defaults no longer have this hash.
    ReportOrStallCreate { fields: S, defaults_hash: String },
    /// A refusal stalls the object for this reason, until its spec changes.
    StallAs {
        reason: Reason,
        fields: S,
        /// If not, any other failure shows nothing, and so leaves an earlier stall as it is.
        reports_others: bool,
    },
    /// A refusal is an answer that the object can live with, and this status records it. Any other failure is
    /// reported with `fields`.
    Accept { refused: Box<Verdict<S>>, fields: S },
    /// The action is that of a part with a status of its own, such as an update. `fold` puts what `part` shows into `whole`.
    OfPart { part: Box<Self>, whole: Box<Verdict<S>>, fold: fn(Verdict<S>, Verdict<S>) -> Verdict<S> },
}

impl<S: Clone> OnFailure<S> {
    /// `None` leaves the status as it is.
    pub fn verdict(&self, cause: &Cause) -> Option<Verdict<S>> {
        let mut cause = cause.clone();
        let shown = match self {
            Self::Retry => None,
            Self::OfPart { part, whole, fold } => return Some(fold((**whole).clone(), part.verdict(&cause)?)),
            Self::ReportOrStall(fields) if cause.reason == Reason::Refused => {
                cause = cause.not_retried(cause.reason);
                Some((State::Stalled, fields))
            }
            Self::ReportOrStallCreate { fields, defaults_hash } if cause.reason == Reason::Refused => {
                cause.refused_defaults = Some(defaults_hash.as_str().into());
                cause = cause.not_retried(cause.reason);
                Some((State::Stalled, fields))
            }
            Self::StallAs { reason, fields, .. } if cause.reason == Reason::Refused => {
                cause = if *reason == Reason::BootRefused {
                    cause.reworded(*reason, format!("{}. {TO_BOOT_AGAIN}", cause.message))
                } else {
                    cause.not_retried(*reason)
                };
                Some((State::Stalled, fields))
            }
            Self::Accept { refused, .. } if cause.reason == Reason::Refused => {
                cause = refused.cause.clone();
                Some((refused.state, &refused.fields))
            }
            Self::StallAs { reports_others: false, .. } => None,
            Self::Report(fields)
            | Self::ReportOrStall(fields)
            | Self::ReportOrStallCreate { fields, .. }
            | Self::StallAs { fields, .. }
            | Self::Accept { fields, .. } => {
                if cause.reason == Reason::Refused {
                    cause.reason = Reason::LizardBusy;
                }
                Some((State::Progressing, fields))
            }
        };
        shown.map(|(state, fields)| Verdict { state, cause, fields: fields.clone() })
    }
}

/// A failed request to the API server, as the failure of an action.
pub trait AsFailure {
    /// `doing` completes "Cannot …".
    fn failure(&self, doing: &str) -> Failure;
}

impl AsFailure for cluster::Error {
    fn failure(&self, doing: &str) -> Failure {
        let cause = Cause::new(Reason::KubernetesError, format!("Cannot {doing}: {self}"));
        Failure { cause, may_have_happened: self.code.is_none(), retry_at: None }
    }
}
