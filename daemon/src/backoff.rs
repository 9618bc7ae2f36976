//! The pauses between tries of something that keeps failing.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};

/// Pauses without end that double from `first` to `longest`. Jitter takes up to half off each.
pub const fn exponential(first: Duration, longest: Duration) -> ExponentialBuilder {
    // backon's jitter adds up to the whole pause, so the bounds are halved.
    let first = half(first);
    let longest = half(longest);
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).with_jitter().without_max_times()
}

const fn half(duration: Duration) -> Duration {
    duration.checked_div(2).expect("two is not zero")
}

/// For a loop that backs off while it fails, and starts again from the first pause once it has worked.
pub struct Pauses {
    schedule: ExponentialBuilder,
    remaining: backon::ExponentialBackoff,
}

impl Pauses {
    pub fn new(schedule: ExponentialBuilder) -> Self {
        Self { schedule, remaining: schedule.build() }
    }

    pub fn reset(&mut self) {
        self.remaining = self.schedule.build();
    }

    pub fn next_pause(&mut self) -> Duration {
        self.remaining.next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_never_end_and_start_again() {
        let mut pauses = Pauses::new(exponential(Duration::from_secs(2), Duration::from_secs(8)));
        for longest in [2, 4].into_iter().chain([8; 100]) {
            let pause = pauses.next_pause();
            assert!((longest / 2..=longest).contains(&pause.as_secs()), "{pause:?} in place of up to {longest} s");
        }
        pauses.reset();
        assert!(pauses.next_pause() <= Duration::from_secs(2));
    }
}
