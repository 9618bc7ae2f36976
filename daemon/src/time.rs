//! Arithmetic on times that cannot panic, since times come from annotations and from Lizard.

use jiff::{SignedDuration, Timestamp};

/// Shorthand for constants.
pub const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// `base`, doubled `times` times, but no more than `cap`.
///
/// For planners and the circuit breaker, which work a pause out from a count and have to get the same one each time. A
/// loop that retries uses [`crate::backoff`].
pub fn doubled(base: SignedDuration, times: u32, cap: SignedDuration) -> SignedDuration {
    base.saturating_mul(1 << times.min(20)).min(cap)
}

/// How long to wait before the next look at something that began at `since`: a tenth of its age, so that its end is
/// seen a tenth late at worst, and a long wait costs few calls.
pub fn pace(since: Timestamp, now: Timestamp, slowest: SignedDuration) -> SignedDuration {
    (now.duration_since(since) / 10).clamp(SignedDuration::from_millis(250), slowest)
}

pub trait Moment {
    fn plus(self, duration: SignedDuration) -> Self;
    fn minus(self, duration: SignedDuration) -> Self;
    /// Without its fraction of a second, as Kubernetes writes times.
    fn whole(self) -> Self;
    /// How long until `later`, or zero if that has passed.
    fn wait_until(self, later: Self) -> std::time::Duration;
}

impl Moment for Timestamp {
    fn plus(self, duration: SignedDuration) -> Self {
        self.checked_add(duration).unwrap_or(if duration.is_negative() { Self::MIN } else { Self::MAX })
    }

    fn minus(self, duration: SignedDuration) -> Self {
        self.plus(-duration)
    }

    fn whole(self) -> Self {
        Self::from_second(self.as_second()).unwrap_or(self)
    }

    fn wait_until(self, later: Self) -> std::time::Duration {
        later.duration_since(self).try_into().unwrap_or_default()
    }
}
