//! What one action takes from a namespace's limits and budgets.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::names::OWN_ACCOUNT;
use lizard_daemon::time::Moment;

use super::Amounts;
use crate::object::{Kind, Object, Status};

/// What an action will bring into being at Lizard.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub subject: Subject,
    pub amounts: Amounts,
    /// What it asks of the budgets, if it has a sandbox run.
    pub charge: Option<Charge>,
    pub account: String,
    /// A caller is waiting for a wake, so it goes ahead of all that is no wake.
    pub is_wake: bool,
    /// For a fork: how long one runs whose answer is lost, and that is therefore never seen.
    pub unseen_lifetime: Option<SignedDuration>,
    /// When it is asked for, and until when its result may yet appear.
    pub at: Timestamp,
    pub until: Timestamp,
}

impl Claim {
    /// Its account is the one in the status, which is written before any create and which no tenant can write.
    pub fn new<K: Kind>(
        object: &Object<K>,
        subject: Subject,
        amounts: Amounts,
        at: Timestamp,
        window: SignedDuration,
    ) -> Self {
        let account = object.status.account().unwrap_or(OWN_ACCOUNT).to_owned();
        Self {
            subject,
            amounts,
            charge: None,
            account,
            is_wake: false,
            unseen_lifetime: None,
            at,
            until: at.plus(window),
        }
    }

    /// The same claim, if it were made at `now` and took the earliest deadline that would do.
    pub(super) fn at_its_least(&self, now: Timestamp) -> Self {
        let delay = now.duration_since(self.at).max(SignedDuration::ZERO);
        let charge = self.charge.map(|charge| {
            let is_fixed = matches!(self.subject, Subject::Deadline { .. });
            let earliest = if is_fixed { charge.earliest } else { charge.earliest.plus(delay) };
            Charge { deadline: earliest, earliest, ..charge }
        });
        Self { charge, at: self.at.plus(delay), until: self.until.plus(delay), ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// Each of the attempts may have made a sandbox.
    Start {
        nonce: String,
        attempts: u32,
    },
    Resume {
        id: String,
    },
    /// A later deadline for a sandbox that runs.
    Deadline {
        id: String,
    },
    /// A create or a resize.
    Volume {
        name: String,
    },
    Snapshot {
        name: String,
        attempts: u32,
    },
}

impl Subject {
    /// What it is counted under.
    pub fn thing(&self) -> &String {
        match self {
            Self::Start { nonce: thing, .. } | Self::Resume { id: thing } | Self::Deadline { id: thing } => thing,
            Self::Volume { name } | Self::Snapshot { name, .. } => name,
        }
    }

    /// Whether asking twice can make only one.
    pub(super) fn is_idempotent(&self) -> bool {
        matches!(self, Self::Resume { .. } | Self::Deadline { .. } | Self::Volume { .. })
    }
}

/// The money that a create, a resume or a later deadline asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charge {
    pub usd_per_hour: f64,
    /// Lizard's deadline, should the request take effect at once.
    pub deadline: Timestamp,
    /// The earliest deadline that would do.
    pub earliest: Timestamp,
}
