//! Per-object backoff.
//!
//! The scheduler has one timer for each object, and any watch event cuts it short, that of our own status write
//! included. So the pause is remembered here, and a pass that comes early leaves the failed action alone.

use jiff::{SignedDuration, Timestamp};
use lizard_daemon::time::{Moment, doubled, seconds};

const FIRST_PAUSE: SignedDuration = seconds(1);
const LONGEST_PAUSE: SignedDuration = seconds(60);

#[derive(Clone, Debug)]
pub struct Backoff<T> {
    /// What failed. Anything else may be tried at once.
    pub subject: T,
    pub until: Timestamp,
    failures: u32,
}

impl<T> Backoff<T> {
    /// The backoff after one more failure. `jitter`, from 0 to 1, takes up to half off the pause.
    pub fn after(previous: Option<&Self>, subject: T, now: Timestamp, jitter: f64) -> Self {
        let failures = previous.map_or(0, |it| it.failures.saturating_add(1));
        let pause = doubled(FIRST_PAUSE, failures, LONGEST_PAUSE).mul_f64(1.0 - jitter / 2.0);
        Self { subject, until: now.plus(pause), failures }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(jitter: f64) -> Vec<i64> {
        let next = |last: Option<&Backoff<()>>| Some(Backoff::after(last, (), Timestamp::UNIX_EPOCH, jitter));
        std::iter::successors(next(None), |last| next(Some(last)))
            .take(80)
            .map(|it| it.until.as_millisecond())
            .collect()
    }

    #[test]
    fn pauses_double_up_to_a_minute_and_jitter_only_shortens_them() {
        assert_eq!(pauses(0.0)[..8], [1_000, 2_000, 4_000, 8_000, 16_000, 32_000, 60_000, 60_000]);
        assert_eq!((pauses(1.0)[0], pauses(1.0)[79]), (500, 30_000));
    }
}
