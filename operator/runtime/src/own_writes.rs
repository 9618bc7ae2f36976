//! How current a cache is known to be.
//!
//! A watch delivers changes in order. So once it has delivered a write of ours, the cache has every change that was made
//! before that write was sent. In a burst, this spares a thousand expiring objects a read each.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::{Moment, seconds};

/// More than are under way while the watch keeps up. Forgetting one costs at most a read.
const MOST_AWAITED: usize = 256;
/// About as old as the answer to a read is, when it comes from a busy API server.
const OLDEST_PROOF: SignedDuration = seconds(1);

/// A cache had every change from before this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Proof(Timestamp);

impl Proof {
    /// Whether it stands in for a read, before an action that fell due at `due`.
    pub fn covers(self, due: Timestamp, now: Timestamp) -> bool {
        self.0 >= due.max(now.minus(OLDEST_PROOF))
    }
}

#[derive(Default)]
pub(super) struct Echoes {
    /// The version that each write made, and when it was sent.
    awaited: VecDeque<(String, Timestamp)>,
    proof: Option<Proof>,
}

impl Echoes {
    pub fn proof(&self) -> Option<Proof> {
        self.proof
    }

    /// A write that was sent at `sent` has made `version`. The watch may have been faster than the reply.
    pub fn wrote(&mut self, version: &str, sent: Timestamp, is_cached: bool) {
        if self.awaited.len() == MOST_AWAITED {
            self.awaited.pop_front();
        }
        self.awaited.push_back((version.to_owned(), sent));
        if is_cached {
            self.cached(version);
        }
    }

    /// The cache has taken in `version` of some object.
    pub fn cached(&mut self, version: &str) {
        let Some(&(_, sent)) = self.awaited.iter().find(|(awaited, _)| awaited == version) else { return };
        self.proof = Some(Proof(sent));
        self.awaited.retain(|(_, other)| *other > sent);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn only_a_write_that_has_come_back_vouches_and_only_for_the_time_before_it() {
        let mut echoes = Echoes::default();
        echoes.wrote("7", at(1), false);
        echoes.wrote("9", at(3), false);
        echoes.cached("8");
        assert_eq!(echoes.proof(), None);
        echoes.cached("7");
        assert_eq!(echoes.proof(), Some(Proof(at(1))));
        echoes.wrote("10", at(4), true);
        assert_eq!((echoes.proof(), echoes.awaited.len()), (Some(Proof(at(4))), 0));
    }

    #[test]
    fn a_proof_has_to_be_recent_and_from_after_the_action_fell_due() {
        for (due, now, expected) in [(10, 10, true), (5, 11, true), (11, 11, false), (5, 12, false)] {
            assert_eq!(Proof(at(10)).covers(at(due), at(now)), expected, "due at {due}, asked at {now}");
        }
    }

    #[test]
    fn a_watch_that_has_stopped_costs_bounded_memory() {
        let mut echoes = Echoes::default();
        (0..1_000).for_each(|second| echoes.wrote(&second.to_string(), at(second), false));
        assert_eq!((echoes.proof(), echoes.awaited.len()), (None, MOST_AWAITED));
    }
}
