//! Whose start goes next while Lizard's own plan has no room for all. No I/O happens here.
//!
//! Every waiting object asks whenever the breaker opens, so a namespace with a thousand of them would take nearly every
//! place that comes free. Instead, the namespace that has had the fewest goes first.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::{Moment, seconds};

use super::Hold;
use crate::object::Cause;

/// How long the others wait for a namespace whose turn it is. It may have nothing left to start.
const TURN_TIMEOUT: SignedDuration = seconds(2);
/// For each so many starts in a row that succeed, a namespace may be one further ahead. So when much room has come
/// free, starts do not go one at a time.
const SUCCESSES_PER_LEAD: u64 = 4;
/// After so many, the plan is no longer what anyone waits for.
const SUCCESSES_TO_END: u64 = 32;

#[derive(Clone, Debug, Default)]
pub struct FairShare {
    waiting: BTreeMap<String, Share>,
    /// Lizard's words on why there is no room.
    cause: Option<Cause>,
    successes: u64,
    /// Until when the turn is kept for a namespace that has not asked, and who has asked meanwhile.
    kept: Option<(Timestamp, BTreeSet<String>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Share {
    /// Lizard has refused it since room was last made. Another's start may be smaller, and fit.
    was_refused: bool,
    starts: u64,
}

impl FairShare {
    /// A start of `namespace` waits for room.
    pub fn wait(&mut self, namespace: &str, cause: &Cause) {
        self.cause.get_or_insert_with(|| cause.clone());
        self.join(namespace);
    }

    fn join(&mut self, namespace: &str) -> &mut Share {
        let starts = self.waiting.values().map(|share| share.starts).min().unwrap_or(0);
        self.waiting.entry(namespace.to_owned()).or_insert(Share { was_refused: false, starts })
    }

    /// Takes a turn, which [`Self::end`] has to follow.
    pub fn take(&mut self, namespace: &str, now: Timestamp) -> Result<(), Hold> {
        let Some(cause) = self.cause.clone() else { return Ok(()) };
        let own = *self.join(namespace);
        let lead = self.successes / SUCCESSES_PER_LEAD;
        let goes_first = |other: &Share| Share { starts: other.starts.saturating_add(lead), ..*other } < own;
        if let Some((_, present)) = self.kept.take_if(|(until, _)| now >= *until) {
            self.waiting.retain(|other, share| !goes_first(share) || present.contains(other));
        }
        if self.waiting.values().any(goes_first) {
            let (until, present) = self.kept.get_or_insert_with(|| (now.plus(TURN_TIMEOUT), BTreeSet::new()));
            present.insert(namespace.to_owned());
            return Err(Hold { cause, until: *until });
        }
        self.join(namespace).starts += 1;
        Ok(())
    }

    /// `outcome` is whether Lizard had room, or `None` if it did not say. Says whether the turn may now be another's.
    pub fn end(&mut self, namespace: &str, outcome: Option<bool>) -> bool {
        let is_shared = self.waiting.len() > 1;
        let Some(share) = self.waiting.get_mut(namespace) else { return false };
        share.starts = share.starts.saturating_sub((outcome != Some(true)).into());
        // A call that came to nothing does not use the turn, or one namespace could keep it for ever.
        if outcome.is_some() {
            self.kept = None;
        }
        match outcome {
            None => return false,
            Some(false) => (share.was_refused, self.successes) = (true, 0),
            Some(true) if self.waiting.len() == 1 || self.successes >= SUCCESSES_TO_END => *self = Self::default(),
            Some(true) => {
                self.successes += 1;
                self.make_room();
            }
        }
        if self.waiting.values().all(|share| share.was_refused) {
            self.make_room();
        }
        outcome == Some(true) && is_shared
    }

    pub fn make_room(&mut self) {
        for share in self.waiting.values_mut() {
            share.was_refused = false;
        }
    }
}

#[cfg(test)]
mod tests {
    use lizard_crds::Reason;

    use super::*;
    use crate::testing::at;

    fn with_b_ahead() -> FairShare {
        let mut share = FairShare::default();
        ["a", "b"].iter().for_each(|namespace| share.wait(namespace, &Cause::new(Reason::QuotaExceeded, "full")));
        share.take("b", at(0)).unwrap();
        share.end("b", Some(true));
        share
    }

    #[test]
    fn a_namespace_whose_calls_come_to_nothing_does_not_keep_the_turn() {
        let mut share = with_b_ahead();
        for second in 0..2 {
            assert!(share.take("b", at(second)).is_err());
            share.take("a", at(second)).unwrap();
            share.end("a", None);
        }
        assert_eq!(share.take("b", at(2)), Ok(()));
    }

    #[test]
    fn turns_end_once_the_plan_has_had_room_for_long() {
        let mut share = with_b_ahead();
        for namespace in ["a", "b"].repeat(16).into_iter().chain(["a"; 100]) {
            share.take(namespace, at(0)).unwrap();
            share.end(namespace, Some(true));
        }
        assert!(share.waiting.is_empty());
    }
}
