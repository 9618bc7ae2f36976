//! The sorts of call to Lizard, and for each error what it means and how far it reaches.

use jiff::Timestamp;
use lizard_client::{Class, Error};
use lizard_crds::{LastError, Reason};

use crate::object::{Cause, Failure};

/// What is about to be asked of Lizard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Call {
    /// Nothing.
    None,
    /// The periodic list. It is one call, so only `Retry-After` holds it back.
    Resync,
    /// Reading, renewing, growing or publishing something that exists.
    Upkeep,
    /// Taking a snapshot, or waiting for a job. It may last minutes, so no other call waits to see how it ends.
    Lengthy,
    /// Of the sandbox, volume or snapshot with this id.
    Delete(String),
    /// A create, a fork or a resume, which need the same room.
    Start {
        namespace: String,
        size: String,
        region: Option<String>,
        volume_id: Option<String>,
        /// Whether it names a snapshot or a sandbox, which a 404 may then be about.
        has_disk: bool,
    },
    CreateVolume {
        region: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Account,
    Starts,
    Volumes,
    Size(String),
    /// `None` is wherever Lizard chooses.
    StartsIn(Option<String>),
    VolumesIn(Option<String>),
}

impl Call {
    /// From the widest to the narrowest.
    pub(super) fn scopes(&self) -> Vec<Scope> {
        match self {
            Self::None => Vec::new(),
            Self::Resync | Self::Upkeep | Self::Lengthy | Self::Delete(_) => vec![Scope::Account],
            Self::Start { size, region, .. } => {
                vec![Scope::Account, Scope::Starts, Scope::Size(size.clone()), Scope::StartsIn(region.clone())]
            }
            Self::CreateVolume { region } => vec![Scope::Account, Scope::Volumes, Scope::VolumesIn(region.clone())],
        }
    }

    /// The scope of all creates like this one, if it is a create.
    pub(super) fn family(&self) -> Option<Scope> {
        self.scopes().into_iter().nth(1)
    }

    /// Whose turn it takes, if it is a start.
    pub(super) fn namespace(&self) -> Option<&str> {
        if let Self::Start { namespace, .. } = self { Some(namespace) } else { None }
    }

    pub(super) fn volume_id(&self) -> Option<&String> {
        if let Self::Start { volume_id, .. } = self { volume_id.as_ref() } else { None }
    }

    /// What an error means for people.
    pub fn explain(&self, error: &Error) -> Cause {
        let (reason, lead) = match error.class {
            Class::Refused => (Reason::Refused, "Lizard refused"),
            Class::NotFound if self.names_only_the_project() => (Reason::ProjectNotFound, "Lizard has no such project"),
            Class::NotFound | Class::Busy => (Reason::LizardBusy, "Lizard cannot do it just now"),
            Class::OutcomeUnknown | Class::Unreachable => (Reason::LizardUnavailable, "Lizard is not answering"),
            Class::Unauthorized => (Reason::KeyRejected, "Lizard does not accept the account's API key"),
            Class::PaymentRequired => (Reason::PaymentRequired, "Lizard asks for payment"),
            Class::Quota | Class::QuotaForSize => (Reason::QuotaExceeded, "The Lizard account has no room"),
            Class::StartsLimited | Class::RateLimited => (Reason::RateLimited, "Lizard asks us to slow down"),
            Class::RegionUnavailable => (Reason::RegionUnavailable, "The region is closed for now"),
        };
        // The gateway's callers read these too, so none speaks of a spec. A 402 has its link, and the rest pass.
        let remedy = match reason {
            Reason::ProjectNotFound => ". An administrator has to correct the account's project id",
            Reason::KeyRejected => ". An administrator has to put a valid key into the account's Secret",
            Reason::QuotaExceeded => ". End something else in that account to make room",
            Reason::RegionUnavailable => ". Choose another region",
            _ => "",
        };
        Cause { last_error: last_error(error), ..Cause::new(reason, format!("{lead}: {error}{remedy}")) }
    }

    fn names_only_the_project(&self) -> bool {
        matches!(self, Self::Resync | Self::CreateVolume { .. } | Self::Start { volume_id: None, has_disk: false, .. })
    }
}

/// `None` if Lizard did not answer.
fn last_error(error: &Error) -> Option<Box<LastError>> {
    Some(Box::new(LastError {
        http_status: error.status?.into(),
        code: error.code.clone(),
        message: None,
        retry_after_seconds: error.retry_after.map(|wait| wait.as_secs_f64().ceil() as i32),
        url: error.billing_url.clone(),
        details: error.details.clone(),
    }))
}

/// The scope that an error names, or `None` if it is about the one object.
pub(super) fn blame(call: &Call, error: &Error) -> Option<Scope> {
    match error.class {
        Class::Unauthorized | Class::RateLimited => Some(Scope::Account),
        Class::PaymentRequired | Class::Quota => call.family(),
        // It limits starts, for up to a day on a trial. Deletes must not wait for that, unless it was they who got it.
        Class::StartsLimited => call.family().or(Some(Scope::Account)),
        Class::NotFound if call.names_only_the_project() => call.family(),
        Class::QuotaForSize => call.scopes().into_iter().find(|scope| matches!(scope, Scope::Size(_))),
        Class::RegionUnavailable => call.family().and(call.scopes().pop()),
        Class::NotFound | Class::Refused | Class::Busy | Class::OutcomeUnknown | Class::Unreachable => None,
    }
}

/// Why a call has to wait, and when to ask again.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub cause: Cause,
    pub until: Timestamp,
}

impl From<Hold> for Failure {
    fn from(hold: Hold) -> Self {
        Self { cause: hold.cause, may_have_happened: false, retry_at: Some(hold.until) }
    }
}
