//! A Sandbox's state, as callers see it. Nothing here does I/O.

use lizard_crds::{
    HasStatus, Reason, Sandbox,
    names::{
        condition::{FINISHED, PAUSED, READY, STALLED},
        phase,
    },
};

use crate::service::objects::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxState {
    Starting,
    Running,
    /// It sleeps, falls asleep or wakes. A call that acts inside it waits for the wake, and goes through.
    Sleeping,
    Pausing,
    Paused,
    Resuming,
    /// It has not started, and will not until a person acts.
    Failed,
    Deleted,
}

impl SandboxState {
    /// An edit of `paused` counts from when it is made, so that no command slips in ahead of the operator.
    pub(in crate::service) fn of(sandbox: &Sandbox) -> Self {
        let Some(status) = &sandbox.status else { return Self::Starting };
        let (reason, phase) = (sandbox.reason(), sandbox.phase());
        let is_ending = phase == Some(phase::TERMINATING) && reason != Some(Reason::Replacing);
        if sandbox.is_deleting() || sandbox.condition(FINISHED).is_some() || is_ending {
            return Self::Deleted;
        }
        if status.sleep_time.is_some() && sandbox.spec.paused != Some(true) {
            return Self::Sleeping;
        }
        let is_paused = sandbox.condition(PAUSED).is_some() || status.pause_time.is_some();
        let is_stalled = sandbox.current_condition(STALLED).is_some();
        match (sandbox.spec.paused == Some(true), is_paused) {
            (true, true) if reason == Some(Reason::Resuming) => Self::Pausing,
            (true, true) => Self::Paused,
            (true, false) if pause_error(sandbox).is_some() => Self::Running,
            (true, false) => Self::Pausing,
            (false, true) if is_stalled || sandbox.current_condition(PAUSED).is_some() => Self::Paused,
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

/// Why the pause that the spec asks for has failed, if it has.
pub fn pause_error(sandbox: &Sandbox) -> Option<&str> {
    let stalled = sandbox.current_condition(STALLED)?;
    if sandbox.reason() == Some(Reason::PauseFailed) {
        Some(lizard_crds::without_advice(&stalled.message))
    } else {
        None
    }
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
            (false, 1, "Pending", "Reconciling", "QuotaExceeded", SandboxState::Starting),
            (false, 1, "Starting", "Reconciling", "SettingUp", SandboxState::Starting),
            (false, 1, "Pending", STALLED, "Refused", SandboxState::Failed),
            (false, 1, "Running", READY, "Running", SandboxState::Running),
            (false, 1, "Running", STALLED, "LifetimeTooLong", SandboxState::Running),
            (true, 2, "Running", READY, "Running", SandboxState::Pausing),
            (true, 1, "Running", STALLED, "PauseFailed", SandboxState::Running),
            (false, 2, "Running", "Reconciling", "Pausing", SandboxState::Resuming),
            (true, 1, "Paused", PAUSED, "Paused", SandboxState::Paused),
            (false, 1, "Paused", PAUSED, "PausedAtExpiry", SandboxState::Paused),
            (false, 2, "Paused", PAUSED, "Paused", SandboxState::Resuming),
            (false, 1, "Paused", "Reconciling", "QuotaExceeded", SandboxState::Resuming),
            (false, 1, "Paused", STALLED, "ResumeFailed", SandboxState::Paused),
            (false, 1, "Terminating", "Reconciling", "Replacing", SandboxState::Starting),
            (false, 1, "Terminating", "Reconciling", "Deleting", SandboxState::Deleted),
            (false, 1, "Expired", FINISHED, "Expired", SandboxState::Deleted),
        ] {
            let condition = json!({
                "type": type_, "status": "True", "reason": reason, "message": "",
                "observedGeneration": 1, "lastTransitionTime": NOON,
            });
            let status =
                json!({"phase": phase, "pauseTime": (phase == "Paused").then_some(NOON), "conditions": [condition]});
            assert_eq!(
                SandboxState::of(&sandbox(generation, json!({"paused": paused}), status)),
                expected,
                "{phase} {reason}"
            );
        }
    }
}
