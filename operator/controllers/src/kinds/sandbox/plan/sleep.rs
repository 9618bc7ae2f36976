//! Deciding that a sandbox is to sleep. `power` then pauses it, and resumes it when a wake is wanted.
//!
//! ```text
//! calls end --> active-until passes --> no process at a first look --> idleTimeout --> none at a last look --> sleepTime
//! ```
//!
//! The decision is a write of the status, and so loses to any call that has renewed the annotation meanwhile. See
//! [`lizard_crds::Activity`] for the gateway's half.

use jiff::{SignedDuration, Timestamp};
use lizard_client::State as Power;
use lizard_crds::{Activity, Reason, names::phase};
use lizard_daemon::time::{Moment, seconds};
use lizard_guest::Guest;

use super::{draft::Draft, power};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Plan},
    },
    object::{Cause, State, Status},
    ownership::sandbox::Intent,
    remote::{ProcessCheck, RemoteSandbox, Sighting},
};

/// How long after a pause that failed the sandbox stays awake at least.
const AFTER_FAILED_PAUSE: SignedDuration = seconds(60);
const FASTEST_CHECK: SignedDuration = seconds(1);
/// The end of a process is seen this late at worst.
const SLOWEST_CHECK: SignedDuration = seconds(300);

enum Next {
    Wait(Option<Timestamp>),
    CheckProcesses,
    /// The text completes "Sandbox x …".
    Sleep(String),
}

/// `awake` is the plan for a sandbox that runs, and is to go on running.
pub fn plan(draft: &Draft, intent: &Intent, mut awake: Plan) -> Plan {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let Some(timeout) = lifetime_state.idle_timeout else { return awake };
    if lifetime_state.is_held_by(Reason::PauseFailed) || draft.fields.has_work_ended() {
        return awake;
    }
    if let (Some(verdict), Some(why)) = (&mut awake.verdict, kept_awake_by(draft))
        && verdict.state == State::Ready
    {
        verdict.cause = Cause::new(verdict.cause.reason, format!("{}. {why}", verdict.cause.message));
    }
    let id = &remote.sandbox.id;
    match next(draft, timeout) {
        Next::Wait(until) => awake.until(until),
        Next::CheckProcesses if awake.attempt.is_some() => awake.until(observed.occasion.now.plus(FASTEST_CHECK)),
        Next::CheckProcesses => awake.asking(Action::CheckProcesses(Guest::new(id, &intent.detail.nonce))),
        Next::Sleep(why) => {
            let clock = lifetime_state.clock.asleep(observed.occasion.now, observed.object.activity().active_until);
            let mut draft = draft.clone();
            draft.fields = clock.write_to(draft.fields);
            draft
                .show(State::Progressing, Cause::new(Reason::Pausing, format!("Sandbox {id} {why}, and goes to sleep")))
        }
    }
}

/// Takes the decision back if Lizard has not paused the sandbox, so that calls go through again.
pub fn call_off(draft: &Draft, bound: &Sighting<RemoteSandbox>) -> Option<Plan> {
    let Draft { lifetime_state, remote, .. } = *draft;
    if !lifetime_state.clock.is_asleep() || remote.sandbox.state != Power::Running {
        return None;
    }
    let id = &remote.sandbox.id;
    let mut awake = draft.clone();
    awake.fields = lifetime_state.clock.not_asleep().write_to(awake.fields);
    let plan = awake.show(State::Progressing, Cause::new(Reason::Starting, format!("Sandbox {id} stays awake")));
    if lifetime_state.is_held_by(Reason::PauseFailed) {
        return Some(plan);
    }
    let request = remote
        .request
        .as_deref()
        .copied()
        .filter(|request| request.is_pause && power::is_of_this_sleep(lifetime_state, *request))?;
    let why = power::pause_failure(draft, request)?;
    // A row of the list may still show the failure of an earlier pause, while this one is under way.
    if bound.heard_at < Some(draft.observed.occasion.began) {
        return Some(Plan::rest().asking(Action::Get(id.clone())));
    }
    let message = format!("Lizard did not pause sandbox {id} ({why}), which stays awake until the next try");
    Some(plan.noting(Reason::SleepFailed, message))
}

fn next(draft: &Draft, timeout: lizard_crds::Duration) -> Next {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let now = observed.occasion.now;
    let failed_pause = remote.request.as_deref().copied().filter(|request| request.is_pause);
    if let Some(retry) = failed_pause.map(|request| request.at.plus(AFTER_FAILED_PAUSE)).filter(|retry| now < *retry) {
        return Next::Wait(Some(retry));
    }
    if lifetime_state.is_used_up(now) {
        return Next::Sleep(format!("has been awake for its lifetime of {}", lifetime_state.lifetime));
    }
    if draft.phased().phase() != Some(phase::RUNNING) {
        // The end of its setup brings another plan.
        return Next::Wait(None);
    }

    let dependents = observed.dependents.iter().map(|dependent| dependent.until);
    let in_use_until =
        dependents.chain(observed.object.activity().active_until).fold(lifetime_state.booted(), Ord::max);
    if now < in_use_until {
        return Next::Wait(Some(in_use_until).filter(|until| *until < Timestamp::MAX));
    }
    let is_current =
        |check: &&ProcessCheck| check.at >= in_use_until && check.generation == observed.object.generation();
    let Some(check) = remote.process_check.as_deref().filter(is_current) else {
        return Next::CheckProcesses;
    };
    let due = match check.idle_since {
        None => check.at.plus((timeout.signed() / 4).clamp(FASTEST_CHECK, SLOWEST_CHECK)),
        // A gateway may not have heard yet of an idle timeout that is new.
        Some(since) => in_use_until.plus(timeout.signed()).max(since.plus(timeout.signed().max(Activity::MARGIN * 2))),
    };
    match due {
        _ if check.at >= due => Next::Sleep(format!("has been idle for {timeout}")),
        _ if now >= due => Next::CheckProcesses,
        _ => Next::Wait(Some(due)),
    }
}

/// What keeps it awake that its callers may have forgotten.
fn kept_awake_by<'a>(draft: &'a Draft) -> Option<&'a str> {
    let now = draft.observed.occasion.now;
    if let Some(dependent) = draft.observed.dependents.iter().find(|dependent| now < dependent.until) {
        return Some(&dependent.explanation);
    }
    let check = draft.remote.process_check.as_deref()?;
    let is_busy = check.idle_since.is_none() && check.at >= draft.lifetime_state.booted();
    is_busy.then_some("A process that exec started still runs, and keeps it awake")
}
