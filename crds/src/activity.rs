//! How the gateway and the operator agree on when a sandbox may sleep. They meet only in the object.
//!
//! ```text
//! gateway    writes the annotation active-until, and forwards a call only if the reply has no sleepTime
//! operator   writes status.sleepTime under the resourceVersion that it planned from, and only then sends the pause
//! ```
//!
//! Whichever write comes second sees the first. An operator that loses gets a conflict, and finds the sandbox in use. A
//! gateway that loses has thereby asked for a wake, and waits for it. So no call meets a pause.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::{Sandbox, SandboxStatus, names::ACTIVE_UNTIL_ANNOTATION};

/// The annotation is written this far ahead at least, so that a very short idle timeout does not cause a flood of writes.
const SHORTEST_LEASE: SignedDuration = SignedDuration::from_secs(5);

/// What a Sandbox's annotation and status say of its use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// The annotation, in whole seconds. One that is no time counts as absent, and the gateway writes it anew.
    pub active_until: Option<Timestamp>,
    idle_timeout: Option<SignedDuration>,
    is_asleep: bool,
    observed_active_until: Option<Timestamp>,
    /// The end of this stretch awake, and the length of a whole one.
    stretch: Option<(Timestamp, SignedDuration)>,
}

impl Activity {
    /// For how long the gateway may act on one reading of the object.
    pub const MARGIN: SignedDuration = SignedDuration::from_secs(2);

    /// That of the Sandbox with these annotations and this status.
    pub fn new(annotations: Option<&BTreeMap<String, String>>, status: &SandboxStatus) -> Self {
        let written = annotations.and_then(|all| all.get(ACTIVE_UNTIL_ANNOTATION)?.parse::<Timestamp>().ok());
        let length = |lifetime: Option<crate::Lifetime>| Some(lifetime?.limit()?.signed());
        Self {
            active_until: written.map(|time| later(time, SignedDuration::ZERO)),
            idle_timeout: length(status.idle_timeout),
            is_asleep: status.sleep_time.is_some(),
            observed_active_until: status.observed_active_until,
            stretch: status.expiration_time.zip(length(status.lifetime)),
        }
    }

    /// Whether it has an idle timeout.
    pub fn can_sleep(self) -> bool {
        self.idle_timeout.is_some()
    }

    /// Whether it sleeps, falls asleep or wakes. No call may be forwarded then.
    pub fn is_asleep(self) -> bool {
        self.is_asleep
    }

    /// If a call has asked for a wake, the time at which that lapses because the sandbox would be idle again.
    pub fn wake_asked_until(self) -> Option<Timestamp> {
        let active_until = self.active_until.filter(|until| Some(*until) > self.observed_active_until)?;
        if self.is_asleep { Some(later(active_until, self.idle_timeout?)) } else { None }
    }

    /// When the annotation next has to be written for a call that is open or waits. `None` if it never has to.
    pub fn renewal_time(self) -> Option<Timestamp> {
        self.idle_timeout?;
        Some(match self.active_until {
            Some(until) if !self.is_asleep || self.wake_asked_until().is_some() => later(until, -Self::MARGIN),
            _ => Timestamp::MIN,
        })
    }

    /// What to write into the annotation at `now`, if a call needs that.
    pub fn renewal(self, now: Timestamp) -> Option<Timestamp> {
        if now < self.renewal_time()? {
            return None;
        }
        let lease = (self.idle_timeout? / 4).max(SHORTEST_LEASE);
        // Past the recorded value, whatever the clock of the gateway that wrote it said.
        let wakes = self.observed_active_until.map(|observed| later(observed, SignedDuration::from_secs(1)));
        Some(later(now, lease).max(wakes.unwrap_or(Timestamp::MIN)))
    }

    /// From when calls wait for the next stretch, since the end of this one's lifetime would cut even a short one.
    pub fn last_call_time(self) -> Option<Timestamp> {
        self.idle_timeout?;
        let (end, length) = self.stretch?;
        end.checked_sub(Self::MARGIN.min(length / 4)).ok()
    }

    /// Whether a call may be forwarded at `now` with no more ado.
    pub fn admits_calls(self, now: Timestamp) -> bool {
        !self.is_asleep && self.renewal(now).is_none() && self.last_call_time().is_none_or(|last| now < last)
    }
}

impl Sandbox {
    /// What its annotation and status say of its use.
    pub fn activity(&self) -> Activity {
        let annotations = self.metadata.annotations.as_ref();
        self.status.as_ref().map(|status| Activity::new(annotations, status)).unwrap_or_default()
    }
}

/// In whole seconds, as a status has them. An annotation can claim any time, so this cannot overflow.
fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    let second = time.as_second().saturating_add(by.as_secs());
    Timestamp::from_second(second.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second())).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn activity(annotation: &str, mut status: Value) -> Activity {
        status["observedGeneration"] = 1.into();
        let annotations = [(ACTIVE_UNTIL_ANNOTATION.to_owned(), annotation.to_owned())].into();
        Activity::new(Some(&annotations), &serde_json::from_value(status).unwrap())
    }

    #[test]
    fn a_call_renews_the_annotation_only_when_that_runs_out_or_has_to_wake_the_sandbox() {
        let awake = json!({"idleTimeout": "400s"});
        let asleep =
            |observed| json!({"idleTimeout": "400s", "sleepTime": at(900), "observedActiveUntil": at(observed)});
        let time = |second| at(second).to_string();
        for (annotation, status, renewal, admits_calls) in [
            (time(0), json!({}), None, true),
            (time(0), json!({"idleTimeout": "unlimited"}), None, true),
            (time(1003), awake.clone(), None, true),
            (time(1002), awake.clone(), Some(1100), false),
            ("tomorrow".to_owned(), awake, Some(1100), false),
            (time(0), json!({"idleTimeout": "1s"}), Some(1005), false),
            (time(500), asleep(500), Some(1100), false),
            (time(1100), asleep(500), None, false),
            (time(5000), asleep(5000), Some(5001), false),
            (time(1100), json!({"idleTimeout": "400s", "lifetime": "1h", "expirationTime": at(1002)}), None, false),
        ] {
            let activity = activity(&annotation, status.clone());
            assert_eq!(activity.renewal(at(1000)), renewal.map(at), "{annotation} {status}");
            assert_eq!(activity.admits_calls(at(1000)), admits_calls, "{annotation} {status}");
        }
    }

    #[test]
    fn the_last_time_that_can_be_written_overflows_nothing() {
        let status = json!({"idleTimeout": "9999d", "sleepTime": at(0)});
        assert!(activity(&Timestamp::MAX.to_string(), status).wake_asked_until().is_some());
    }
}
