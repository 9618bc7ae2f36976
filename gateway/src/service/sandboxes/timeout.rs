//! Timeouts, which count from now, as lifetimes, which count all of a sandbox's running time.

use std::time::Duration;

use jiff::Timestamp;
use lizard_crds::{HasStatus, Lifetime, Sandbox, names::condition::PAUSED};
use serde_json::{Value, json};

use super::{
    state::{SandboxState, pause_error},
    wait::{error_after_waiting, unless_ended, wait_while},
};
use crate::service::{call::Call, conditions::final_error, error::Error};

/// The lifetime for this much running time, rounded up to a whole second.
pub fn lifetime_of(running_time: Duration) -> Lifetime {
    let seconds = running_time.as_millis().div_ceil(1000).try_into().unwrap_or(u32::MAX);
    Lifetime::Limited(lizard_crds::Duration::from_secs(seconds))
}

/// The lifetime that ends no sooner than after `timeout` of running from `now`.
fn lifetime_for(sandbox: &Sandbox, timeout: Duration, now: Timestamp) -> Lifetime {
    let used = sandbox.status.as_ref().map(|status| status.time_run(now)).unwrap_or_default();
    lifetime_of(used.saturating_add(timeout))
}

/// Edits the lifetime, and takes the edit back if the operator refuses it.
pub async fn set(call: &Call, sandbox: Sandbox, timeout: Duration) -> Result<Sandbox, Error> {
    let in_transition = [SandboxState::Starting, SandboxState::Pausing, SandboxState::Resuming];
    let before = wait_while(call, sandbox, &in_transition).await?;
    let lifetime = lifetime_for(&before, timeout, Timestamp::now());
    let mut edit = json!({"lifetime": lifetime});
    if pause_error(&before).is_some() {
        // Any edit would make the operator try that pause again, long after the caller has seen it fail.
        edit["paused"] = Value::Null;
    }

    let sandbox = call.objects.patch_spec(&before, edit).await?;
    let is_settled = |sandbox: &Sandbox| is_granted(sandbox, lifetime) || final_error(sandbox).is_some();
    let sandbox = unless_ended(call.objects.wait_until(sandbox, is_settled).await?)?;
    if is_granted(&sandbox, lifetime) {
        return Ok(sandbox);
    }
    if final_error(&sandbox).is_some() {
        call.objects.revert(&sandbox, json!({"lifetime": before.spec.lifetime})).await?;
    }
    Err(error_after_waiting(call, &sandbox).await)
}

fn is_granted(sandbox: &Sandbox, lifetime: Lifetime) -> bool {
    let is_in_force =
        sandbox.is_observed() && sandbox.status.as_ref().is_some_and(|status| status.lifetime == Some(lifetime));
    // A longer lifetime comes into force at the resume.
    let is_off = sandbox.spec.paused == Some(true) || sandbox.activity().is_asleep();
    let waits_for_resume = is_off && sandbox.current_condition(PAUSED).is_some();
    let was_replaced_by_a_later_call = sandbox.spec.lifetime != Some(lifetime);
    is_in_force || waits_for_resume || was_replaced_by_a_later_call
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_counts_from_now_and_a_lifetime_counts_running_time() {
        let (start, later, now) = ("2030-01-01T11:00:00Z", "2030-01-01T11:50:00Z", "2030-01-01T12:00:00Z");
        for (status, expected) in [
            (json!({}), "2s"),
            (json!({"startTime": start}), "1h2s"),
            (json!({"startTime": start, "runningTime": "5m", "pauseTime": later}), "5m2s"),
            (json!({"startTime": start, "runningTime": "5m", "resumeTime": later}), "15m2s"),
        ] {
            let sandbox = serde_json::from_value(json!({"metadata": {}, "spec": {}, "status": status})).unwrap();
            let lifetime = lifetime_for(&sandbox, Duration::from_millis(1500), now.parse().unwrap());
            assert_eq!(lifetime.to_string(), expected);
        }
    }
}
