//! Pausing a sandbox that no budget covers any more, and resuming it within what the budgets cover.

use jiff::Timestamp;
use lizard_crds::names::condition;
use lizard_daemon::time::Moment;
use lizard_runtime::Attempt;

use super::{
    budget_claims::{claim, needed, price},
    coverage::{later_deadline, left, with_request},
    draft::Draft,
    time_limits::TOLERANCE,
};
use crate::{
    kinds::sandbox::Action,
    object::{Cause, Object, OnFailure},
    ownership::sandbox::{DeadlineRequest, Intent},
    quota::Claim,
};

/// Why a budget has it paused, or keeps it so, if one does.
pub fn lapse(draft: &Draft) -> Option<Cause> {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let object = observed.object;
    let now = observed.occasion.now;
    let needed = needed(observed, left(lifetime_state, now), lifetime_state.pauses_at_expiry);
    if lifetime_state.clock.is_paused() {
        // Any other pause that is to end waits in the queue, as a start does.
        let is_held_paused = object.waits_for_money() && object.cause(condition::PAUSED).is_some();
        if object.status.pause_time.is_some() && !is_held_paused {
            return None;
        }
        return observed.settings.rules.cover(&claim(observed, remote, true, needed, needed)).err();
    }
    let held = remote.deadline()?;
    if held >= needed.minus(TOLERANCE) || now < held.minus(observed.settings.pause_margin()) {
        return None;
    }
    later_deadline(observed, lifetime_state, remote, held, needed).err()
}

/// Records in `intent` the deadline that a resume brings back to life, and gives the room that the resume needs.
pub fn claim_resume(draft: &Draft, intent: &mut Intent) -> Option<Claim> {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let settings = observed.settings;
    let now = observed.occasion.now;
    if !settings.rules.has_budget() {
        return observed.object.resume_claim(now, settings);
    }
    let deadline =
        revived(draft, intent).max(needed(observed, left(lifetime_state, now), lifetime_state.pauses_at_expiry));
    intent.detail.deadline_asked = Some(DeadlineRequest { at: now, deadline, usd_per_hour: price(observed, remote) });
    Some(claim(observed, remote, true, deadline, deadline))
}

/// The move that has to come before a resume, if the deadline that stood still is more than is needed or covered.
pub fn shorten_before_resume(draft: &Draft, intent: &Intent) -> Option<Attempt<Object<lizard_crds::Sandbox>, Action>> {
    let Draft { observed, lifetime_state, remote, .. } = *draft;
    let settings = observed.settings;
    let now = observed.occasion.now;
    let needed = needed(observed, left(lifetime_state, now), lifetime_state.pauses_at_expiry);
    let revived = revived(draft, intent);
    let covered = settings.rules.cover(&claim(observed, remote, true, needed, revived)).ok()?;
    if covered >= revived || revived <= needed.plus(TOLERANCE) {
        return None;
    }
    // With some room to spare, so that the resume still fits when its turn comes.
    let deadline = covered.minus(settings.pause_margin()).max(needed);
    let action = Action::SetDeadline { id: remote.sandbox.id.clone(), deadline };
    let then = Some(with_request(observed, intent, remote, deadline).held());
    Some(Attempt { then, ..Attempt::new(action, OnFailure::Report(draft.phased())) })
}

/// The deadline that a paused sandbox would have if it resumed now. A pause that was seen late makes this too early, by
/// just the time that the meter has counted too much.
fn revived(draft: &Draft, intent: &Intent) -> Timestamp {
    let settings = draft.observed.settings;
    let now = draft.observed.occasion.now;
    let paused_at = draft.lifetime_state.clock.pause_time.unwrap_or(now);
    let request = intent.detail.deadline_asked;
    let frozen = match (request, draft.remote.deadline()) {
        (Some(request), _) if request.at >= paused_at => request.timeout(),
        (_, Some(held)) => held.duration_since(paused_at),
        (Some(request), None) => request.timeout(),
        (None, None) => left(draft.lifetime_state, now).unwrap_or_default().saturating_add(settings.deadline_horizon),
    };
    now.plus(frozen)
}
