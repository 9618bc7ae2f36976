//! Which account an object is in, and what it may do there. No I/O happens here.
//!
//! Tenants can write the intent, so it only says where to look. The grant is `status.account`, which the operator
//! writes before the first create and only while the account selects the namespace. An object that has the grant is
//! tended to its end. One that has not, in a namespace that is not selected, never reaches the account at all, and so
//! cannot tell it from one that does not exist.

use lizard_crds::{
    Reason,
    names::{OWN_ACCOUNT, condition},
};
use serde::{Deserialize, Serialize};

use crate::{
    object::{Cause, Kind, Object, Status},
    ownership::intent::Intent,
    settings::AccountAccess,
};

/// An object's tie to an account.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Membership {
    /// The name of a LizardAccount. `None` is the operator's own.
    pub account: Option<String>,
    /// Whether the status names that account.
    pub is_on_record: bool,
    /// Whether it has, or may have, something at Lizard.
    pub has_started: bool,
}

/// The part of an intent that every kind has.
#[derive(Clone, Serialize, Deserialize)]
struct AnyKind {}

impl Membership {
    /// `shown` and `is_bound` come from the status. `choose` is for an object that has not started, and is handed the
    /// account that an earlier start of it had, if any.
    pub fn of<K: Kind>(
        object: &Object<K>,
        shown: Option<&str>,
        is_bound: bool,
        choose: impl FnOnce(Option<&str>) -> String,
    ) -> Self {
        let name_of = |account: Option<&str>| account.unwrap_or(OWN_ACCOUNT).to_owned();
        let (name, has_started) = if is_bound {
            (name_of(shown), true)
        } else {
            match Intent::<AnyKind>::read(object).ok().flatten() {
                Some(intent) if intent.attempts > 0 => (name_of(intent.account.as_deref()), true),
                vacant => {
                    let earlier = vacant.map(|intent| name_of(intent.account.as_deref()));
                    (choose(earlier.as_deref()), false)
                }
            }
        };
        let account = Some(name).filter(|name| name != OWN_ACCOUNT);
        Self { is_on_record: account.as_deref() == shown, account, has_started }
    }

    pub fn name(&self) -> &str {
        self.account.as_deref().unwrap_or(OWN_ACCOUNT)
    }
}

/// What is known of the account that an object names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Own,
    /// The Secret with its key has been deleted. It goes on with the last key, for what exists.
    OwnWithoutKey,
    Missing,
    /// This operator runs without `--accounts`.
    NotServed,
    Declared {
        /// Whether it selects the object's namespace, and is not being deleted.
        is_open: bool,
        has_key: bool,
        /// Whether it has the finalizer.
        is_held: bool,
    },
}

impl AccountAccess {
    pub fn of(membership: &Membership, presence: Presence) -> Self {
        let name = membership.name();
        let is_granted = membership.is_on_record && membership.has_started;
        let unavailable = |message: String| Cause::new(Reason::AccountUnavailable, message);
        let waiting =
            |why| Self::Waiting(Cause::new(Reason::WaitingForAccount, format!("LizardAccount {name:?} {why}")));
        let closed = || {
            unavailable(format!(
                "LizardAccount {name:?} does not exist, is being deleted, or does not select this namespace: ask an \
                 administrator of the cluster"
            ))
        };
        let cause = match presence {
            Presence::Own => return Self::Open,
            Presence::OwnWithoutKey => {
                let message = "The Secret with the operator's API key is missing: ask an administrator of the cluster";
                return Self::Waiting(Cause::new(Reason::WaitingForAccount, message));
            }
            Presence::Declared { is_open: true, has_key, is_held } => {
                return match (has_key, is_held && membership.is_on_record) {
                    (true, true) => Self::Open,
                    (true, false) => waiting("is being reserved for this object"),
                    (false, _) => waiting("has no API key: ask an administrator of the cluster to see its conditions"),
                };
            }
            Presence::Declared { .. } if is_granted => return Self::ShutOut(closed()),
            Presence::Missing if membership.account.is_none() => unavailable(
                "The operator has no account of its own: apply this object anew with an accountRef".to_owned(),
            ),
            Presence::Declared { .. } | Presence::Missing => closed(),
            Presence::NotServed => unavailable(format!(
                "LizardAccount {name:?} cannot be used: the operator was started without --accounts and the ClusterRole \
                 lizard-operator-accounts. Ask an administrator of the cluster to add both"
            )),
        };
        Self::Cut { cause, may_own: is_granted }
    }
}

impl<K: Kind> Object<K> {
    /// The LizardAccount that its status names, until the object has finished and been cleaned up.
    pub fn account_in_use(&self) -> Option<&str> {
        let is_over = self.is_deleting() || self.status.summary().holding(condition::FINISHED).is_some();
        if is_over && !self.has_finalizer() { None } else { self.status.account() }
    }
}

#[cfg(test)]
mod tests;
