//! How a sandbox ends: by its job's exit, on time, or before either.

use super::{budget, cleanup, lifetime::LifetimeState, next_intent, outcome, power, replacement, step::Step};
use crate::{
    kinds::sandbox::{Observed, Plan},
    ownership::sandbox::Intent,
    remote::{Existence, Item, RemoteSandbox, Sighting},
};

/// `None` while it is to live on.
pub fn plan(
    observed: &Observed,
    intent: &Intent,
    lifetime_state: &LifetimeState,
    bound: &Sighting<RemoteSandbox>,
) -> Option<Plan> {
    let object = observed.object;
    if !is_over(observed, lifetime_state, bound) {
        return budget::record_end(observed, lifetime_state);
    }
    // There is no disk left to protect, and finishing would show the end of this run as the result of the next.
    if let Some(why) = object.replacement_asked_for(intent)
        && replacement::refusal(observed, intent).is_none()
    {
        return Some(replacement::begin(observed, &next_intent::intent_for_restart(intent), why));
    }
    if let Some(next) = replacement::after_loss(observed, intent, lifetime_state) {
        return Some(replacement::begin(observed, &next, "was lost, and restartPolicy is Always"));
    }
    Some(match cleanup::of(observed, [bound]) {
        Some(step) => retire(observed, lifetime_state, step),
        None => outcome::finish(observed, lifetime_state, bound.last.as_ref()),
    })
}

/// Whether the bound sandbox is gone, or is to be deleted now.
pub fn has_come(observed: &Observed, intent: &Intent) -> bool {
    observed.bound.as_ref().is_some_and(|bound| is_over(observed, &LifetimeState::of(observed, intent), bound))
}

fn is_over(observed: &Observed, lifetime_state: &LifetimeState, bound: &Sighting<RemoteSandbox>) -> bool {
    let status = &observed.object.status;
    let is_gone = bound.existence == Existence::Gone || bound.last.as_ref().is_some_and(Item::has_ended);
    // A pause or a resume that is not on record yet moves the end.
    let is_sure = bound.last.as_ref().is_some_and(|remote| !power::is_news(lifetime_state, remote));
    let is_done = status.has_work_ended() && status.output_secret_name.is_some();
    is_gone
        || is_done
        || budget::recorded_end(observed).is_some()
        || (is_sure && lifetime_state.end().is_some_and(|end| observed.occasion.now >= end))
}

fn retire(observed: &Observed, lifetime_state: &LifetimeState, step: Step) -> Plan {
    let object = observed.object;
    let now = observed.occasion.now;
    // Forgetting a refusal would bring back the lifetime that was refused, and only the status records that a budget ended it.
    let must_stay = object.refusal().or(budget::recorded_end(observed)).is_some();
    let mut plan = if must_stay { step.quietly() } else { observed.terminate(step) };
    if let Some(attempt) = &mut plan.attempt {
        // The cache may not have heard of a longer lifetime yet.
        attempt.needs_fresh_object = true;
        attempt.due = lifetime_state.end().filter(|end| now >= *end && !object.is_edited());
    }
    plan
}
