//! What only the controller and the actor of LizardAccounts have to know of each.

use std::{cell::RefCell, collections::HashMap};

use jiff::{SignedDuration, Timestamp};
use lizard_client::ApiKey;
use lizard_crds::{LizardAccount, LizardAccountStatus};
use lizard_daemon::time::Moment;

use crate::object::{Object, Verdict};

/// By the account's UID.
pub type AccountMemories = RefCell<HashMap<String, AccountMemory>>;

#[derive(Default)]
pub struct AccountMemory {
    pub secret_problem: Option<String>,
    /// The last key that the account had.
    pub key: Option<ApiKey>,
    /// What its entry among the copies of keys is known to hold.
    pub copied: Option<ApiKey>,
    /// Whether it has been seen unused and without a finalizer since it was last in use. One that it has now is not ours.
    pub has_let_go: bool,
    last_write: Option<StatusWrite>,
}

/// A status that we asked for, and when the object first showed it.
struct StatusWrite {
    verdict: Verdict<LizardAccountStatus>,
    generation: i64,
    shown_at: Option<Timestamp>,
}

impl AccountMemory {
    /// Whether the object showed this very status less than `interval` ago, and shows another now. Should two operators
    /// serve one account and disagree, that keeps them to a write for each interval.
    pub fn was_just_overwritten(
        &mut self,
        verdict: &Verdict<LizardAccountStatus>,
        object: &Object<LizardAccount>,
        interval: SignedDuration,
        now: Timestamp,
    ) -> bool {
        let generation = object.generation();
        let is_shown = verdict.render(&object.status, generation, now) == object.status;
        let same = self.last_write.as_mut().filter(|last| last.verdict == *verdict && last.generation == generation);
        match same {
            Some(last) if is_shown => {
                last.shown_at.get_or_insert(now);
                false
            }
            Some(StatusWrite { shown_at: Some(shown_at), .. }) if now < shown_at.plus(interval) => true,
            _ if is_shown => false,
            _ => {
                self.last_write = Some(StatusWrite { verdict: verdict.clone(), generation, shown_at: None });
                false
            }
        }
    }
}
