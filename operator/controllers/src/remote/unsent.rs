//! The intents that this process has put on new Sandboxes, and for which it has sent no create yet.
//!
//! An intent says that a create may have been sent. Only the process that wrote it can know better, and only until it
//! sends one. Forgetting is always safe: the Sandbox then looks for its sandbox before it creates one.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::{Moment, seconds};

/// Long after the Sandbox has had its first pass, if it came to exist.
const LONGEST_KEPT: SignedDuration = seconds(120);

/// By nonce, with when each was noted.
#[derive(Clone, Debug, Default)]
pub struct UnsentStarts(BTreeMap<String, Timestamp>);

impl UnsentStarts {
    /// Has to come before the Sandboxes are made.
    pub fn note<'a>(&mut self, nonces: impl IntoIterator<Item = &'a String>, now: Timestamp) {
        self.0.retain(|_, noted| now < noted.plus(LONGEST_KEPT));
        self.0.extend(nonces.into_iter().map(|nonce| (nonce.clone(), now)));
    }

    /// Has to come before a create with this nonce is sent.
    pub fn forget(&mut self, nonce: &str) {
        self.0.remove(nonce);
    }

    /// Whether an intent with so many attempts has made nothing. One with more was written by another replica.
    pub fn has(&self, nonce: &str, attempts: u32) -> bool {
        attempts == 1 && self.0.contains_key(nonce)
    }
}
