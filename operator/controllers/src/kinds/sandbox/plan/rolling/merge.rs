//! One plan from two: that for the bound sandbox, and that for the update.
//!
//! A pass ends with the first action that fails or has to queue. So while both have an action they take turns at going
//! first, and neither a broken old sandbox holds up its own replacement, nor a queued update a wake.

use jiff::Timestamp;
use lizard_crds::{Reason, SandboxStatus, names::condition};
use lizard_daemon::time::{Moment, seconds};

use super::report::{self, UpdatePlan};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Observed, Plan},
    },
    object::{Cause, OnFailure, State, Verdict},
};

/// The update goes first in one second out of so many.
const ROUND_SECONDS: i64 = 3;

pub fn merge(observed: &Observed, old: Plan, update: UpdatePlan) -> Plan {
    let UpdatePlan { plan: mut new, status } = update;
    let ends_binding = |fields: &SandboxStatus| fields.sandbox_id.is_none() || fields.completion_time.is_some();
    if old.verdict.as_ref().is_some_and(|verdict| ends_binding(&verdict.fields)) {
        return old.with_fields(|fields| fields.update = None);
    }

    let shown = status.map(|status| report::show(old.verdict.clone().unwrap_or_else(|| standing(observed)), status));
    let status = shown.as_ref().and_then(|shown| shown.fields.update.clone());
    let old = old.with_fields(|fields| fields.update.clone_from(&status));
    if let Some(attempt) = &mut new.attempt {
        attempt.on_failure = match (&shown, attempt.on_failure.clone()) {
            (None, _) | (_, OnFailure::Retry) => OnFailure::Retry,
            (Some(shown), part) => {
                OnFailure::OfPart { part: Box::new(part), whole: Box::new(shown.clone()), fold: report::with_failure }
            }
        };
    }

    let (is_updates_turn, next_turn) = turn(observed, &old, &new);
    let verdict = shown.or(old.verdict.clone());
    let plan = if is_updates_turn {
        let note = if old.attempt.is_none() { old.note } else { None };
        Plan { verdict, note, ..new }.until(old.wake_at)
    } else {
        Plan { verdict, ..old }.until(new.wake_at)
    };
    plan.until(next_turn)
}

/// Whether the update's plan is carried out, and when the other's turn comes if it has to wait for one.
fn turn(observed: &Observed, old: &Plan, new: &Plan) -> (bool, Option<Timestamp>) {
    let stored = observed.object.finalizer_and_intent();
    let only_records =
        |plan: &Plan| plan.attempt.is_none() && plan.metadata.as_ref().is_some_and(|metadata| *metadata != stored);
    match (&old.attempt, &new.attempt) {
        _ if only_records(old) => (false, None),
        _ if only_records(new) => (true, None),
        (_, None) => (false, None),
        (None, Some(_)) => (true, None),
        // An object has one place in the queue, and a caller may be waiting for the old sandbox.
        (Some(old), Some(new)) if old.claim.is_some() && new.claim.is_some() => (false, None),
        (Some(_), Some(_)) => {
            let is_updates = |time: Timestamp| time.as_second().rem_euclid(ROUND_SECONDS) == 0;
            let is_updates_turn = is_updates(observed.occasion.began);
            let mut coming = (1..=ROUND_SECONDS).map(|later| observed.occasion.now.whole().plus(seconds(later)));
            (is_updates_turn, coming.find(|time| is_updates(*time) != is_updates_turn))
        }
    }
}

/// The verdict that leaves the old sandbox's part of the status as it is.
fn standing(observed: &Observed) -> Verdict<SandboxStatus> {
    let object = observed.object;
    let states = [
        (condition::STALLED, State::Stalled),
        (condition::PAUSED, State::Paused),
        (condition::RECONCILING, State::Progressing),
        (condition::READY, State::Ready),
    ];
    let held = states.into_iter().find_map(|(condition, state)| Some((state, object.cause(condition)?)));
    // Writing a refusal or a pause again would make it the answer to the edited spec.
    let is_outdated = |(state, cause): &(State, Cause)| {
        object.is_edited() && matches!(state, State::Stalled | State::Paused) && cause.reason != Reason::UpdateFailed
    };
    let (state, cause) = held
        .filter(|held| !is_outdated(held))
        .unwrap_or_else(|| (State::Progressing, Cause::new(Reason::Starting, "")));
    Verdict { state, cause, fields: object.status.clone() }
}
