//! A bound sandbox: its stages are asked in order, and the first that has a plan wins.

use lizard_client::State as Power;
use lizard_crds::{Reason, names::condition};
use lizard_daemon::time::Moment;
use lizard_runtime::Attempt;

use super::{
    boot, cleanup, deadline,
    draft::Draft,
    ending, fork_deadline,
    lifetime::{LifetimeState, recorded_clock},
    power, replacement, restored_lifetime, results, secret_retry, sleep,
    step::Step,
    successor,
};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Observed, Plan},
    },
    object::{Cause, OnFailure, State},
    ownership::sandbox::Intent,
    remote::{Doubt, Existence, RECHECK, RemoteSandbox, Sighting},
};

pub fn plan(observed: &Observed, intent: &Intent) -> Plan {
    let object = observed.object;
    let now = observed.occasion.now;
    let Some(bound) = &observed.bound else { return Plan::rest() };
    let lifetime_state = LifetimeState::of(observed, intent);
    if intent.detail.cancelled {
        return replacement::of_cancelled(observed, intent);
    }
    if let Some(plan) = boot::result(observed, &lifetime_state)
        .or_else(|| restored_lifetime::after_rewind(observed, intent, bound))
        .or_else(|| ending::plan(observed, intent, &lifetime_state, bound))
    {
        return plan;
    }
    let clock = recorded_clock(observed, intent);
    if !object.has_finalizer() || intent.detail.clock != clock {
        let mut current = intent.clone();
        current.detail.clock = clock;
        return Plan::record(current.held());
    }

    // An outage shows on a running sandbox only if it keeps an edit from taking effect.
    let on_failure = if object.is_edited() { OnFailure::Report(object.status.clone()) } else { OnFailure::Retry };
    let ask = Action::Get(bound.id.clone());
    let plan = match (bound.existence, &bound.last) {
        (Existence::Unknown(doubt), _) => Step::of(doubt.inquiry(now), ask).into_plan(on_failure, Plan::rest()),
        (_, None) => Plan::act(ask, on_failure),
        // A row of the list may be older than the pause or the resume that is on record.
        (_, Some(remote))
            if power::is_news(&lifetime_state, remote) && bound.heard_at < Some(observed.occasion.began) =>
        {
            Plan::act(ask, on_failure)
        }
        (_, Some(remote)) if power::is_news(&lifetime_state, remote) => {
            power::record(observed, intent, &lifetime_state, remote)
        }
        (_, Some(remote)) => plan_live(observed, intent, &lifetime_state, bound, remote),
    };
    plan.until(lifetime_state.end().into_iter().chain(lifetime_state.expiry()).filter(|due| now < *due).min())
        .until(lifetime_state.wake_wanted_until.filter(|until| *until < jiff::Timestamp::MAX))
}

/// The stages for a sandbox that is to live on, and whose state at Lizard is known and on record.
fn plan_live(
    observed: &Observed,
    intent: &Intent,
    lifetime_state: &LifetimeState,
    bound: &Sighting<RemoteSandbox>,
    remote: &RemoteSandbox,
) -> Plan {
    let status = &observed.object.status;
    let now = observed.occasion.now;
    // A paused sandbox's deadline stands still.
    let is_ticking =
        matches!(remote.sandbox.state, Power::Running | Power::Other(_)) && !lifetime_state.clock.is_paused();
    let renewal = if is_ticking { deadline::renewal(observed, lifetime_state, remote) } else { None };
    let is_due = renewal.is_some_and(|due| now >= due);
    if is_due
        && (!deadline::has_just_failed(observed, remote) || fork_deadline::awaits_first_move(observed, intent, remote))
    {
        return deadline::move_it(observed, lifetime_state, remote);
    }

    let mut draft = Draft::new(observed, intent, lifetime_state, remote, status.clone());
    hold_back_lifetime(&mut draft, is_due, is_ticking);
    let lifetime = draft.fields.lifetime.filter(|lifetime| status.lifetime != Some(*lifetime));
    let plan = run(&draft, intent, bound).until(renewal.filter(|due| now < *due));
    if let Some(lifetime) = lifetime {
        return Plan { attempt: None, metadata: None, ..plan }
            .noting(Reason::LifetimeChanged, format!("The lifetime is now {lifetime}"));
    }
    // An action with a claim may queue for the very room that a leftover has, so the leftover goes first.
    if plan.attempt.as_ref().is_some_and(|attempt| attempt.claim.is_some())
        && let Some(cleanup) = delete_leftovers(observed, intent, remote)
    {
        return if cleanup.attempt.is_some() { cleanup.until(plan.wake_at) } else { plan.until(cleanup.wake_at) };
    }
    if plan.attempt.is_some() || plan.metadata.is_some() {
        return plan;
    }
    // A twin that cannot be deleted must not hold up the real sandbox.
    match delete_leftovers(observed, intent, remote) {
        Some(deletion) if deletion.attempt.is_some() && !is_due => {
            Plan { attempt: deletion.attempt, note: deletion.note, ..plan }
        }
        _ if is_due && !observed.is_news(&plan) => {
            deadline::move_it(observed, lifetime_state, remote).until(plan.wake_at)
        }
        deletion => plan.until(deletion.and_then(|deletion| deletion.wake_at)),
    }
}

/// Keeps a longer lifetime out of the status until Lizard has agreed to the later deadline.
fn hold_back_lifetime(draft: &mut Draft, is_renewal_due: bool, is_ticking: bool) {
    let object = draft.observed.object;
    let status = &object.status;
    if is_renewal_due {
        draft.fields.lifetime = status.lifetime;
        draft.fields.expiration_time = status.expiration_time;
        draft.hold_for(object.cause(condition::RECONCILING));
    } else if !is_ticking {
        draft.fields.lifetime = draft.fields.lifetime.min(status.lifetime.or(draft.fields.lifetime));
    }
    if draft.fields.lifetime != Some(draft.lifetime_state.lifetime) && status.overridden_lifetime.is_none() {
        // Or else the lifetime that is held back would be taken for one that overrides the spec's.
        draft.fields.overridden_lifetime = None;
    }
}

/// Replacement, power and boot, which decide what the status shows.
pub fn run(draft: &Draft, intent: &Intent, bound: &Sighting<RemoteSandbox>) -> Plan {
    successor::plan(draft, intent, bound, || power_and_boot(draft, intent, bound))
}

fn power_and_boot(draft: &Draft, intent: &Intent, bound: &Sighting<RemoteSandbox>) -> Plan {
    if let Some(plan) = results::await_store(draft).or_else(|| secret_retry::plan(draft)) {
        return plan;
    }
    let (Power::Ended(word) | Power::Other(word)) = &draft.remote.sandbox.state else {
        return match sleep::call_off(draft, bound).or_else(|| power::plan(draft, intent, bound)) {
            Some(plan) if matches!(plan.attempt, Some(Attempt { action: Action::Pause { .. }, .. })) => {
                boot::before_pause(draft, intent).unwrap_or(plan)
            }
            Some(plan) => plan,
            None => sleep::plan(draft, intent, boot::plan(draft, intent)),
        };
    };
    let id = &bound.id;
    let now = draft.observed.occasion.now;
    let plan = draft
        .show(State::Progressing, Cause::new(Reason::Starting, format!("Lizard reports sandbox {id} as {word:?}")));
    // The next list may be half a minute away, which is too long to wait for a start.
    match bound.heard_at.map(|at| at.plus(RECHECK)).filter(|due| now < *due) {
        _ if now >= draft.lifetime_state.booted().plus(draft.observed.settings.create_window) => plan,
        Some(due) => plan.until(due),
        None => plan.asking(Action::Get(id.clone())),
    }
}

/// Deletes what the start has left over: twins, a successor that was called off, and the copy that it came from.
fn delete_leftovers(observed: &Observed, intent: &Intent, remote: &RemoteSandbox) -> Option<Plan> {
    let Some(step) = cleanup::of(observed, &observed.others) else {
        // While a replacement is asked for, the successor and the copy belong to the next start.
        if observed.object.replacement_asked_for(intent).is_some() {
            return None;
        }
        let has_its_disk = !matches!(remote.sandbox.state, Power::Other(_));
        let copy = if has_its_disk { cleanup::of_copy(observed) } else { None };
        return Step::soonest([cleanup::of_successor(observed, intent), copy]).map(Step::quietly);
    };
    // A DELETE that is repeated after a 404 has been told of already.
    let is_first = |twin| {
        observed
            .others
            .iter()
            .any(|other| other.id == twin && !matches!(other.existence, Existence::Unknown(Doubt::Lagging(_))))
    };
    let note = match &step {
        Step::Act(Action::Delete(twin)) if is_first(twin.as_str()) => {
            Some(Cause::new(Reason::TwinDeleted, format!("Deleted sandbox {twin}, the twin of an unanswered create")))
        }
        _ => None,
    };
    Some(Plan { note, ..step.quietly() })
}
