//! How current a cache is known to be.
//!
//! A watch delivers changes in order. So once it has delivered a write of ours, the cache has every change that was made
//! before that write was sent. In a burst, this spares a thousand expiring objects a read each.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::{Moment, seconds};

/// How many of our own writes to remember until the watch delivers them. Dropping one only costs an extra GET.
const MOST_AWAITED: usize = 256;
/// About as old as the answer to a read is, when it comes from a busy API server.
const LONGEST_VALID: SignedDuration = seconds(1);

/// A cache had every change from before this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheFreshness(Timestamp);

impl CacheFreshness {
    /// Whether it stands in for a read, before an action that fell due at `due`.
    pub fn covers(self, due: Timestamp, now: Timestamp) -> bool {
        self.0 >= due.max(now.minus(LONGEST_VALID))
    }
}

#[derive(Default)]
pub struct OwnWrites {
    /// The version that each write made, and when it was sent.
    awaited: VecDeque<(String, Timestamp)>,
    freshness: Option<CacheFreshness>,
}

impl OwnWrites {
    pub fn freshness(&self) -> Option<CacheFreshness> {
        self.freshness
    }

    /// A write that was sent at `sent` has made `version`. The watch may have been faster than the reply.
    pub fn wrote(&mut self, version: &str, sent: Timestamp, is_delivered: bool) {
        if self.awaited.len() == MOST_AWAITED {
            self.awaited.pop_front();
        }
        self.awaited.push_back((version.to_owned(), sent));
        if is_delivered {
            self.delivered(version);
        }
    }

    /// The cache has taken in `version` of some object.
    pub fn delivered(&mut self, version: &str) {
        let Some(&(_, sent)) = self.awaited.iter().find(|(awaited, _)| awaited == version) else { return };
        self.freshness = Some(CacheFreshness(sent));
        self.awaited.retain(|(_, other)| *other > sent);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH.plus(seconds(second))
    }

    #[test]
    fn only_a_write_that_has_come_back_vouches_and_only_for_the_time_before_it() {
        let mut writes = OwnWrites::default();
        writes.wrote("7", at(1), false);
        writes.wrote("9", at(3), false);
        writes.delivered("8");
        assert_eq!(writes.freshness(), None);
        writes.delivered("7");
        assert_eq!(writes.freshness(), Some(CacheFreshness(at(1))));
        writes.wrote("10", at(4), true);
        assert_eq!((writes.freshness(), writes.awaited.len()), (Some(CacheFreshness(at(4))), 0));
    }

    #[test]
    fn a_proof_has_to_be_recent_and_from_after_the_action_fell_due() {
        for (due, now, expected) in [(10, 10, true), (5, 11, true), (11, 11, false), (5, 12, false)] {
            assert_eq!(CacheFreshness(at(10)).covers(at(due), at(now)), expected, "due at {due}, asked at {now}");
        }
    }

    #[test]
    fn a_watch_that_has_stopped_costs_bounded_memory() {
        let mut writes = OwnWrites::default();
        (0..1_000).for_each(|second| writes.wrote(&second.to_string(), at(second), false));
        assert_eq!((writes.freshness(), writes.awaited.len()), (None, MOST_AWAITED));
    }
}
