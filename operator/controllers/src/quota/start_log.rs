//! When a namespace has started sandboxes, for its limits on starts. Nothing here does I/O or reads a clock.
//!
//! Starts are counted in steps, so the log has a fixed size however many there are. Each counts from the end of its step,
//! so no window of any position has more than the limit.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// It is stored as JSON. Fields may be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartLog {
    minute: Counts,
    day: Counts,
}

/// How many starts count until each Unix time.
type Counts = BTreeMap<i64, u64>;

/// In seconds.
struct Window {
    length: i64,
    step: i64,
}

const MINUTE: Window = Window { length: 60, step: 1 };
const DAY: Window = Window { length: 86_400, step: 600 };

impl Window {
    fn expiry(&self, start: Timestamp) -> i64 {
        (start.as_second().div_euclid(self.step) + 1) * self.step + self.length
    }
}

impl StartLog {
    pub fn add(&mut self, at: Timestamp) {
        for (counts, window) in [(&mut self.minute, MINUTE), (&mut self.day, DAY)] {
            let count = counts.entry(window.expiry(at)).or_default();
            *count = count.saturating_add(1);
        }
    }

    /// Takes back a start that surely made nothing.
    pub fn remove(&mut self, at: Timestamp) {
        for (counts, window) in [(&mut self.minute, MINUTE), (&mut self.day, DAY)] {
            counts.entry(window.expiry(at)).and_modify(|count| *count = count.saturating_sub(1));
            counts.retain(|_, count| *count > 0);
        }
    }

    /// Drops the starts that no longer count at `now`.
    pub fn advance(&mut self, now: Timestamp) {
        for counts in [&mut self.minute, &mut self.day] {
            counts.retain(|expiry, _| *expiry > now.as_second());
        }
    }

    /// The starts of the last minute, and those of the last day.
    pub fn totals(&self) -> [u64; 2] {
        self.windows().map(|counts| counts.values().copied().fold(0, u64::saturating_add))
    }

    /// When the next start ceases to count.
    pub fn next_expiry(&self) -> Option<Timestamp> {
        let first = self.windows().into_iter().filter_map(|counts| counts.keys().next()).min()?;
        Timestamp::from_second(*first).ok()
    }

    /// Whether it has every start that `other` has.
    pub fn covers(&self, other: &Self) -> bool {
        let covers =
            |(own, other): (&Counts, &Counts)| other.iter().all(|(expiry, count)| own.get(expiry) >= Some(count));
        self.windows().into_iter().zip(other.windows()).all(covers)
    }

    /// Takes in another record of the same starts. Each may have missed some.
    pub fn merge(&mut self, other: &Self) {
        for (own, other) in [&mut self.minute, &mut self.day].into_iter().zip(other.windows()) {
            for (expiry, count) in other {
                let most = own.entry(*expiry).or_default();
                *most = (*most).max(*count);
            }
        }
    }

    fn windows(&self) -> [&Counts; 2] {
        [&self.minute, &self.day]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn a_start_counts_for_a_whole_minute_and_a_whole_day_and_at_most_a_step_longer() {
        let mut log = StartLog::default();
        for second in [0, 0, 30, 30] {
            log.add(at(second));
        }
        log.remove(at(30));
        for (second, totals, next) in [
            (60, [3, 3], Some(61)),
            (61, [1, 3], Some(91)),
            (91, [0, 3], Some(87_000)),
            (86_999, [0, 3], Some(87_000)),
            (87_000, [0, 0], None),
        ] {
            log.advance(at(second));
            assert_eq!((log.totals(), log.next_expiry()), (totals, next.map(at)), "at second {second}");
        }
    }

    #[test]
    fn a_merge_covers_both_and_counts_nothing_twice() {
        let log = |seconds: &[i64]| {
            let mut log = StartLog::default();
            seconds.iter().for_each(|second| log.add(at(*second)));
            log
        };
        let (mut own, other) = (log(&[0, 0, 600]), log(&[0, 1_200]));
        assert!(!own.covers(&other) && !other.covers(&own));
        own.merge(&other);
        assert!(own.covers(&other));
        assert_eq!(own, log(&[0, 0, 600, 1_200]));
    }
}
