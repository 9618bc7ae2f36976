//! How a sandbox that is gone has ended, and the status that says so.

use jiff::Timestamp;
use lizard_client::State as Power;
use lizard_crds::SandboxStatus;
use lizard_daemon::time::Moment;
use lizard_guest::WorkStep;

use super::{budget, cost::enter, lifetime::LifetimeState, time_limits::TOLERANCE};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{
            Observed, Plan,
            desired::{describe_step, is_job},
        },
    },
    object::Cause,
    ownership::sandbox::Ending,
    remote::RemoteSandbox,
};

pub const TO_START_AFRESH: &str = "For another run, give the annotation sandbox.lizard.build/restart a new value";

/// How a sandbox that is gone has ended.
pub fn judge(observed: &Observed, term: &LifetimeState) -> Ending {
    let status = &observed.object.status;
    let times = [term.expiry(), term.end(), held_expiry(status, term)];
    match status.exit_code {
        Some(0) => Ending::Succeeded,
        Some(_) => Ending::Failed,
        None if budget::sentenced(observed).is_some() => Ending::OverBudget,
        None if times.into_iter().any(|time| has_come(observed, time)) => Ending::Expired,
        None => Ending::Lost,
    }
}

/// Lizard holds the deadline in the status, which a longer lifetime may not have reached yet.
fn held_expiry(status: &SandboxStatus, term: &LifetimeState) -> Option<Timestamp> {
    status.expiration_time.or(term.expiry().filter(|_| status.start_time.is_none()))
}

fn has_come(observed: &Observed, time: Option<Timestamp>) -> bool {
    time.is_some_and(|time| observed.occasion.now.whole() >= time.minus(TOLERANCE))
}

/// The status of a sandbox that is gone.
pub fn finish(observed: &Observed, term: &LifetimeState, last: Option<&RemoteSandbox>) -> Plan {
    let (object, now) = (observed.object, observed.occasion.now.whole());
    let (status, ending, held) = (&object.status, judge(observed, term), held_expiry(&object.status, term));
    let (lifetime, expiration_time) = match ending {
        Ending::Expired if has_come(observed, term.expiry()) => (Some(term.lifetime), term.expiry()),
        Ending::Expired => (status.lifetime, held),
        _ => (status.lifetime, None),
    };
    let end = held.filter(|_| !term.pauses_at_expiry).map_or(now, |held| held.min(now));
    let fields = SandboxStatus { lifetime, expiration_time, completion_time: Some(end), ..status.clone() };

    let subject = status.sandbox_id.as_ref().map_or_else(|| "The sandbox".to_owned(), |id| format!("Sandbox {id}"));
    let step = status.step.as_deref().and_then(WorkStep::read);
    let is_setting_up = matches!(step, Some(WorkStep::Files | WorkStep::Setup(_)));
    let timed_out = is_setting_up || object.spec.as_ref().is_ok_and(is_job);
    let mut message = match (ending, status.exit_code) {
        (_, Some(code)) => {
            format!(
                "{} exited with {code}",
                describe_step(step.unwrap_or(WorkStep::Command), object.spec.as_ref().ok())
            )
        }
        (Ending::OverBudget, _) if let Some(sentence) = budget::sentenced(observed) => {
            format!("{subject} was deleted. {}. {TO_START_AFRESH}", sentence.message)
        }
        (Ending::Expired, _) if term.clock.requested_pause_time.is_some() => {
            format!("{subject} was paused for all of keepPausedFor, and is gone from Lizard")
        }
        (Ending::Expired, _) if timed_out => {
            let step = describe_step(step.unwrap_or(WorkStep::Command), object.spec.as_ref().ok());
            format!("{step} had not ended when the lifetime did. {subject} is gone from Lizard")
        }
        (Ending::Expired, _) => format!("{subject} reached the end of its lifetime, and is gone from Lizard"),
        _ => {
            let how = match last.map(|known| (&known.sandbox.state, &known.sandbox.crash_reason)) {
                Some((Power::Ended(word), Some(why))) => format!("was {word:?} at Lizard ({why:?})"),
                Some((Power::Ended(word), None)) => format!("was {word:?} at Lizard"),
                _ => "vanished from Lizard".to_owned(),
            };
            format!("{subject} {how} before its time. {TO_START_AFRESH}")
        }
    };
    if let Some(secret) = &status.output_secret_name {
        message += &format!(". The last output is in Secret {secret:?}");
    }
    let (state, phase, reason) = ending.shown(step, timed_out);
    Plan::report(state, Cause::new(reason, message), enter(fields, phase, end))
}
