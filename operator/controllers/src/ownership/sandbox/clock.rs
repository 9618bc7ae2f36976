//! How long a sandbox has run. Its lifetime stands still while it is paused.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Duration, SandboxStatus};
use lizard_daemon::time::Moment;
use serde::{Deserialize, Serialize};

/// The fields of the same names in the status. The intent repeats them, because backups leave the status out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LifetimeClock {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    running_time: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause_time: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_pause_time: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume_time: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sleep_time: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_active_until: Option<Timestamp>,
}

impl LifetimeClock {
    pub fn of(status: &SandboxStatus) -> Self {
        let SandboxStatus {
            running_time,
            pause_time,
            requested_pause_time,
            resume_time,
            sleep_time,
            observed_active_until,
            ..
        } = *status;
        Self { running_time, pause_time, requested_pause_time, resume_time, sleep_time, observed_active_until }
    }

    pub fn write_to(self, status: SandboxStatus) -> SandboxStatus {
        let Self { running_time, pause_time, requested_pause_time, resume_time, sleep_time, observed_active_until } =
            self;
        SandboxStatus {
            running_time,
            pause_time,
            requested_pause_time,
            resume_time,
            sleep_time,
            observed_active_until,
            ..status
        }
    }

    /// The clock of a sandbox that starts with `spent` used up.
    pub fn from_spent(spent: SignedDuration) -> Self {
        Self { running_time: Some(Duration::saturating_from(spent)), ..Self::default() }
    }

    /// An annotation can claim any time.
    pub fn no_later_than(self, now: Timestamp) -> Self {
        let past = |time: Option<Timestamp>| time.map(|time| time.min(now).whole());
        Self {
            pause_time: past(self.pause_time),
            requested_pause_time: past(self.requested_pause_time),
            resume_time: past(self.resume_time),
            sleep_time: past(self.sleep_time),
            ..self
        }
    }

    pub fn is_paused(self) -> bool {
        self.pause_time.is_some()
    }

    /// What had been used when it last began to run.
    pub fn banked(self) -> SignedDuration {
        self.running_time.map_or(SignedDuration::ZERO, Duration::signed)
    }

    /// What a sandbox that started at `start` has used by `now`.
    pub fn spent(self, start: Timestamp, now: Timestamp) -> SignedDuration {
        let stretch = now.whole().duration_since(self.resume_time.unwrap_or(start)).max(SignedDuration::ZERO);
        if self.is_paused() { self.banked() } else { self.banked().saturating_add(stretch) }
    }

    pub fn paused(self, spent: SignedDuration, now: Timestamp) -> Self {
        let running_time = Some(Duration::saturating_from(spent));
        Self { running_time, pause_time: Some(now.whole()), requested_pause_time: None, ..self }
    }

    pub fn resumed(self, now: Timestamp) -> Self {
        Self { pause_time: None, requested_pause_time: None, resume_time: Some(now.whole()), ..self.not_asleep() }
    }

    pub fn is_asleep(self) -> bool {
        self.sleep_time.is_some()
    }

    /// With the decision to put it to sleep, made while the annotation said `active_until`.
    pub fn asleep(self, now: Timestamp, active_until: Option<Timestamp>) -> Self {
        Self { sleep_time: Some(now.whole()), observed_active_until: active_until, ..self }
    }

    pub fn not_asleep(self) -> Self {
        Self { sleep_time: None, observed_active_until: None, ..self }
    }
}
