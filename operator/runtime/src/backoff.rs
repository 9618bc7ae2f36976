//! Per-object backoff.
//!
//! The queue has one timer for each object, and any watch event cuts it short, that of our own status write included.
//! So the pause is remembered here, and a pass that comes early leaves the failed action alone.

use std::time::Duration;

use backon::BackoffBuilder;
use jiff::Timestamp;
use lizard_daemon::backoff::exponential;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// More doublings than lead from the first pause to the longest.
const MOST_DOUBLINGS: usize = 8;

#[derive(Clone, Debug)]
pub struct Backoff<T> {
    /// What failed. Anything else may be tried at once.
    pub subject: T,
    pub until: Timestamp,
    doublings: usize,
}

impl<T> Backoff<T> {
    /// The backoff after one more failure. The jitter follows from `seed`.
    pub fn after(previous: Option<&Self>, subject: T, now: Timestamp, seed: u64) -> Self {
        let doublings = previous.map_or(0, |previous| MOST_DOUBLINGS.min(previous.doublings + 1));
        let mut pauses = exponential(FIRST_PAUSE, LONGEST_PAUSE).with_jitter_seed(seed).build();
        let pause = pauses.nth(doublings).unwrap_or(LONGEST_PAUSE);
        Self { subject, until: now.checked_add(pause).unwrap_or(Timestamp::MAX), doublings }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_minute_and_jitter_only_shortens_them() {
        let mut backoff = None;
        for (longest, seed) in [1_000, 2_000, 4_000, 8_000, 16_000, 32_000].into_iter().chain([60_000; 80]).zip(0..) {
            let next = Backoff::after(backoff.as_ref(), (), Timestamp::UNIX_EPOCH, seed);
            let pause = next.until.as_millisecond();
            assert!((longest / 2..=longest).contains(&pause), "{pause} ms in place of up to {longest}");
            backoff = Some(next);
        }
    }
}
