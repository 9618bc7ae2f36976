//! A Sandbox's state in Lizard's words, and its clock. Nothing here does I/O.

use jiff::Timestamp;
use lizard_crds::{
    Duration, Lifetime, Reason, Sandbox,
    names::{
        condition::{FINISHED, PAUSED, READY, STALLED},
        phase,
    },
};

use super::objects::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Power {
    Starting,
    Running,
    Pausing,
    Paused,
    Resuming,
    /// It has not started, and will not until a person acts.
    Failed,
    Deleted,
}

impl Power {
    /// An edit of `paused` counts from when it is made, so that no command slips in ahead of the operator.
    pub fn of(sandbox: &Sandbox) -> Self {
        let Some(status) = &sandbox.status else { return Self::Starting };
        let (reason, phase) = (sandbox.reason(), status.phase.as_deref());
        let is_ending = phase == Some(phase::TERMINATING) && reason != Some(Reason::Replacing);
        if sandbox.is_deleting() || sandbox.condition(FINISHED).is_some() || is_ending {
            return Self::Deleted;
        }
        let is_paused = sandbox.condition(PAUSED).is_some() || status.pause_time.is_some();
        let is_stalled = sandbox.verdict(STALLED).is_some();
        match (sandbox.spec.paused == Some(true), is_paused) {
            (true, true) if reason == Some(Reason::Resuming) => Self::Pausing,
            (true, true) => Self::Paused,
            (true, false) if pause_error(sandbox).is_some() => Self::Running,
            (true, false) => Self::Pausing,
            (false, true) if is_stalled || sandbox.verdict(PAUSED).is_some() => Self::Paused,
            (false, true) => Self::Resuming,
            _ if reason == Some(Reason::Pausing) && sandbox.is_observed() => Self::Pausing,
            _ if matches!(reason, Some(Reason::Pausing | Reason::Resuming)) => Self::Resuming,
            // An edit that is refused or pending takes `Ready` away from a sandbox that runs on.
            _ if sandbox.condition(READY).is_some() || phase == Some(phase::RUNNING) => Self::Running,
            _ if is_stalled => Self::Failed,
            _ => Self::Starting,
        }
    }
}

pub fn pause_error(sandbox: &Sandbox) -> Option<&str> {
    let stalled = sandbox.verdict(STALLED).filter(|_| sandbox.reason() == Some(Reason::PauseFailed));
    stalled.map(|condition| condition.message.as_str())
}

/// The lifetime that ends no sooner than `milliseconds` of running after `now`.
pub fn lifetime_for(sandbox: &Sandbox, milliseconds: u32, now: Timestamp) -> Lifetime {
    let used = sandbox.status.as_ref().map(|status| status.time_run(now)).unwrap_or_default();
    lifetime_of(used.as_millis() + u128::from(milliseconds))
}

/// Rounded up to a whole second.
pub fn lifetime_of(milliseconds: u128) -> Lifetime {
    Lifetime::Limited(Duration::from_secs(milliseconds.div_ceil(1000).try_into().unwrap_or(u32::MAX)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const NOON: &str = "2030-01-01T12:00:00Z";

    fn sandbox(generation: i64, spec: Value, mut status: Value) -> Sandbox {
        status["observedGeneration"] = 1.into();
        serde_json::from_value(json!({"metadata": {"generation": generation}, "spec": spec, "status": status})).unwrap()
    }

    #[test]
    fn the_state_follows_the_spec_before_the_operator_does() {
        for (paused, generation, phase, type_, reason, expected) in [
            (false, 1, "Pending", "Reconciling", "QuotaExceeded", Power::Starting),
            (false, 1, "Starting", "Reconciling", "SettingUp", Power::Starting),
            (false, 1, "Pending", STALLED, "Refused", Power::Failed),
            (false, 1, "Running", READY, "Running", Power::Running),
            (false, 1, "Running", STALLED, "LifetimeTooLong", Power::Running),
            (true, 2, "Running", READY, "Running", Power::Pausing),
            (true, 1, "Running", STALLED, "PauseFailed", Power::Running),
            (false, 2, "Running", "Reconciling", "Pausing", Power::Resuming),
            (true, 1, "Paused", PAUSED, "Paused", Power::Paused),
            (false, 1, "Paused", PAUSED, "PausedAtExpiry", Power::Paused),
            (false, 2, "Paused", PAUSED, "Paused", Power::Resuming),
            (false, 1, "Paused", "Reconciling", "QuotaExceeded", Power::Resuming),
            (false, 1, "Paused", STALLED, "ResumeFailed", Power::Paused),
            (false, 1, "Terminating", "Reconciling", "Replacing", Power::Starting),
            (false, 1, "Terminating", "Reconciling", "Deleting", Power::Deleted),
            (false, 1, "Expired", FINISHED, "Expired", Power::Deleted),
        ] {
            let condition = json!({
                "type": type_, "status": "True", "reason": reason, "message": "",
                "observedGeneration": 1, "lastTransitionTime": NOON,
            });
            let status =
                json!({"phase": phase, "pauseTime": (phase == "Paused").then_some(NOON), "conditions": [condition]});
            assert_eq!(
                Power::of(&sandbox(generation, json!({"paused": paused}), status)),
                expected,
                "{phase} {reason}"
            );
        }
    }

    #[test]
    fn a_timeout_counts_from_now_and_a_lifetime_counts_running_time() {
        let (start, later) = ("2030-01-01T11:00:00Z", "2030-01-01T11:50:00Z");
        for (status, expected) in [
            (json!({}), "2s"),
            (json!({"startTime": start}), "1h2s"),
            (json!({"startTime": start, "runningTime": "5m", "pauseTime": later}), "5m2s"),
            (json!({"startTime": start, "runningTime": "5m", "resumeTime": later}), "15m2s"),
        ] {
            assert_eq!(lifetime_for(&sandbox(1, json!({}), status), 1500, NOON.parse().unwrap()).to_string(), expected);
        }
    }
}
