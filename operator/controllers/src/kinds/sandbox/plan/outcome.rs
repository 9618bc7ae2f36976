//! How a sandbox that is gone has ended, and the status that says so.

use jiff::Timestamp;
use lizard_client::State as Power;
use lizard_crds::{SandboxSpec, SandboxStatus};
use lizard_daemon::time::Moment;
use lizard_guest::WorkStep;

use super::{budget, cost::enter_phase, lifetime::LifetimeState, time_limits::TOLERANCE};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan, desired::describe_step, hints},
    },
    object::Cause,
    ownership::sandbox::Ending,
    remote::RemoteSandbox,
};

pub const TO_RUN_AGAIN: &str = "For another run, give the annotation sandbox.lizard.build/restart a new value";

/// How a sandbox that is gone has ended.
pub fn judge(observed: &Observed, lifetime_state: &LifetimeState) -> Ending {
    let status = &observed.object.status;
    let times = [lifetime_state.expiry(), lifetime_state.end(), held_expiry(status, lifetime_state)];
    let is_unsaved = is_unsaved(status, lifetime_state);
    let is_over_budget = budget::recorded_end(observed).is_some();
    match status.exit_code {
        // Another try may well succeed, and a batch gives a lost item one.
        Some(0) if is_unsaved && !is_over_budget && !has_come(observed, lifetime_state.end()) => Ending::Lost,
        Some(0) if !is_unsaved && status.output_error.is_none() => Ending::Succeeded,
        Some(_) => Ending::Failed,
        None if is_over_budget => Ending::OverBudget,
        None if status.stop_time.is_some() => Ending::Expired,
        None if times.into_iter().any(|time| has_come(observed, time)) => Ending::Expired,
        None => Ending::Lost,
    }
}

fn is_unsaved(status: &SandboxStatus, lifetime_state: &LifetimeState) -> bool {
    lifetime_state.has_results() && !(status.has_work_ended() && status.output_secret_name.is_some())
}

fn unsaved_error(observed: &Observed) -> String {
    let outputs = observed.object.spec.iter().flat_map(|spec| &spec.outputs).map(|output| format!("{:?}", output.name));
    let log = observed.object.status.output_store.is_some().then(|| "the log".to_owned());
    format!("The sandbox had ended before these were saved: {}", outputs.chain(log).collect::<Vec<_>>().join(", "))
}

/// Lizard holds the deadline in the status, which a longer lifetime may not have reached yet.
fn held_expiry(status: &SandboxStatus, lifetime_state: &LifetimeState) -> Option<Timestamp> {
    if status.start_time.is_some() {
        status.expiration_time
    } else {
        status.expiration_time.or(lifetime_state.expiry())
    }
}

fn has_come(observed: &Observed, time: Option<Timestamp>) -> bool {
    time.is_some_and(|time| observed.occasion.now.whole() >= time.minus(TOLERANCE))
}

/// The status of a sandbox that is gone.
pub fn finish(observed: &Observed, lifetime_state: &LifetimeState, last: Option<&RemoteSandbox>) -> Plan {
    let object = observed.object;
    let now = observed.occasion.now.whole();
    let status = &object.status;
    let ending = judge(observed, lifetime_state);
    let held = held_expiry(&object.status, lifetime_state);
    let (lifetime, expiration_time) = match ending {
        Ending::Expired if status.stop_time.is_some() => (status.lifetime, status.stop_time),
        Ending::Expired if has_come(observed, lifetime_state.expiry()) => {
            (Some(lifetime_state.lifetime), lifetime_state.expiry())
        }
        Ending::Expired => (status.lifetime, held),
        _ => (status.lifetime, None),
    };
    let end = match held {
        Some(held) if !lifetime_state.pauses_at_expiry => held.plus(lifetime_state.reserve()).min(now),
        _ => now,
    };
    let mut fields = SandboxStatus { lifetime, expiration_time, completion_time: Some(end), ..status.clone() };
    if is_unsaved(status, lifetime_state) {
        fields.output_error = Some(unsaved_error(observed));
    }

    let subject = status.sandbox_id.as_ref().map_or_else(|| "The sandbox".to_owned(), |id| format!("Sandbox {id}"));
    let step = status.step.as_deref().and_then(WorkStep::read);
    let is_setting_up = matches!(step, Some(WorkStep::Files | WorkStep::Setup(_)));
    let timed_out = is_setting_up || object.spec.as_ref().is_ok_and(SandboxSpec::is_job);
    let mut message = match (ending, status.exit_code) {
        (_, Some(code)) => {
            let (step, spec) = (step.unwrap_or(WorkStep::Command), object.spec.as_ref().ok());
            let hint = spec.and_then(|spec| hints::for_failure(spec, step, code.try_into().ok()?));
            hints::append(format!("{} exited with {code}", describe_step(step, spec)), hint)
        }
        (Ending::OverBudget, _) if let Some(cause) = budget::recorded_end(observed) => {
            format!("{subject} was deleted. {}. {TO_RUN_AGAIN}", cause.message)
        }
        (Ending::Expired, _) if lifetime_state.clock.requested_pause_time.is_some() => {
            format!("{subject} was paused for all of keepPausedFor, and is gone from Lizard")
        }
        (Ending::Expired, _) if timed_out => {
            let step = describe_step(step.unwrap_or(WorkStep::Command), object.spec.as_ref().ok());
            format!(
                "{step} had not ended when the lifetime did. {subject} is gone from Lizard. \
                 If it only needs more time, write a longer lifetime and restart it"
            )
        }
        (Ending::Expired, _) => format!("{subject} reached the end of its lifetime, and is gone from Lizard"),
        _ => {
            let how = match last.map(|remote| (&remote.sandbox.state, &remote.sandbox.crash_reason)) {
                Some((Power::Ended(word), Some(why))) => format!("was {word:?} at Lizard ({why:?})"),
                Some((Power::Ended(word), None)) => format!("was {word:?} at Lizard"),
                _ => "vanished from Lizard".to_owned(),
            };
            format!("{subject} {how} before its time. {TO_RUN_AGAIN}")
        }
    };
    if let Some(error) = &fields.output_error {
        message += &format!(". {error}");
    }
    if let Some(secret) = &status.output_secret_name {
        message += &format!(". The last output is in Secret {secret:?}");
    }
    let (state, phase, reason) = ending.shown(step, timed_out, status.exit_code);
    Plan::report(state, Cause::new(reason, message), enter_phase(fields, phase, end))
}
