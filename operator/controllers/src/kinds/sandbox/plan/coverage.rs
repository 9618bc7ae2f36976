//! Keeping Lizard's deadline within what the namespace's budgets cover, so that they hold without the operator.
//!
//! A limited lifetime is covered whole, or it is not granted. Time beyond that, which is all of an unlimited sandbox's and
//! the slack of `onExpiry: Pause`, is taken as far as there is money. Lizard deletes at its deadline, so a sandbox whose
//! deadline cannot move on is paused a margin before it.

use jiff::{SignedDuration, Timestamp};
use lizard_client::NewSandbox;
use lizard_daemon::time::Moment;
use lizard_runtime::Attempt;

use super::{
    budget_claims::{claim, needed, price},
    lifetime::LifetimeState,
    time_limits::{FURTHEST_DEADLINE, TOLERANCE},
};
use crate::{
    kinds::sandbox::{Observed, Plan},
    object::Cause,
    ownership::sandbox::{DeadlineRequest, Intent},
    quota::{Charge, Claim},
    remote::RemoteSandbox,
};

/// Cuts the timeout of a create to what is covered, and records it in `intent`. Gives the room that the create needs.
pub fn claim_start(
    observed: &Observed,
    lifetime_state: &LifetimeState,
    intent: &mut Intent,
    new: &mut NewSandbox,
) -> Option<Claim> {
    let Observed { object, settings, occasion, .. } = *observed;
    let rules = &settings.rules;
    let now = occasion.now;
    if !rules.has_budget() {
        return rules.govern().then(|| object.start_claim(intent, settings));
    }
    let wanted = now.plus(new.timeout.try_into().unwrap_or(FURTHEST_DEADLINE));
    let needed = needed(observed, left(lifetime_state, now), lifetime_state.pauses_at_expiry).min(wanted);
    // An earlier attempt may yet make a sandbox, and one record stands for all of them.
    let earlier = intent.detail.deadline_asked.map_or(now, |request| now.plus(request.timeout()));
    let usd_per_hour = rules.expected_price(settings.account_name(), &new.size);
    let charge = Charge { usd_per_hour, deadline: wanted.max(earlier), earliest: needed.max(earlier) };
    let claim = Claim { charge: Some(charge), ..object.start_claim(intent, settings) };

    // What does not fit is claimed all the same, which has it wait in the queue.
    let deadline = rules.cover(&claim).unwrap_or(charge.earliest);
    new.timeout = now.wait_until(deadline.min(wanted));
    intent.detail.deadline_asked = Some(DeadlineRequest { at: now, deadline, usd_per_hour });
    Some(Claim { charge: Some(Charge { deadline, ..charge }), ..claim })
}

/// Where the budgets let the deadline of a running sandbox be, when `wanted` is where it would be without them.
pub fn deadline(
    observed: &Observed,
    lifetime_state: &LifetimeState,
    remote: &RemoteSandbox,
    wanted: Timestamp,
) -> Timestamp {
    let settings = observed.settings;
    let now = observed.occasion.now;
    let time_to_pause = now.plus(settings.pause_margin());
    let Some(held) = remote.deadline() else {
        let covered = settings.rules.cover(&claim(observed, remote, false, time_to_pause.min(wanted), wanted));
        return covered.unwrap_or(time_to_pause.min(wanted));
    };
    match settings.rules.cutoff(&remote.sandbox.id).map(|cutoff| cutoff.max(time_to_pause)) {
        Some(cutoff) if cutoff < held.minus(TOLERANCE) => wanted.min(cutoff),
        _ if wanted <= held => wanted,
        _ => later_deadline(observed, lifetime_state, remote, held, wanted).unwrap_or(held),
    }
}

/// When the deadline next has to be moved or looked at, given that without a budget it would be moved at `due`.
pub fn renewal(
    observed: &Observed,
    lifetime_state: &LifetimeState,
    remote: &RemoteSandbox,
    wanted: Timestamp,
    due: Option<Timestamp>,
) -> Option<Timestamp> {
    let margin = observed.settings.pause_margin();
    let now = observed.occasion.now;
    let allowed = deadline(observed, lifetime_state, remote, wanted);
    match remote.deadline() {
        Some(held) if allowed != wanted && allowed < held => Some(now),
        Some(held) if allowed != wanted && allowed == held && due.is_some_and(|due| due <= now) => {
            // Money may come free meanwhile, and a later deadline outlasts a longer outage.
            [held.minus(margin), now.plus(margin)].into_iter().filter(|time| now < *time).min()
        }
        _ => due,
    }
}

/// Has `plan`, which moves the deadline to `deadline`, commit the money first, and leave a record for the next leader.
pub fn commit(observed: &Observed, remote: &RemoteSandbox, deadline: Timestamp, plan: Plan) -> Plan {
    if !observed.settings.rules.has_budget() {
        return plan;
    }
    let Some(intent) = observed.record.intent() else { return plan };
    let recorded = Some(with_request(observed, intent, remote, deadline).held());
    if remote.deadline().is_none_or(|held| deadline <= held) {
        return Plan { attempt: plan.attempt.map(|attempt| Attempt { then: recorded, ..attempt }), ..plan };
    }
    let claim = Some(claim(observed, remote, false, deadline, deadline));
    let attempt = plan.attempt.map(|attempt| Attempt { claim, undo: Some(intent.held()), ..attempt });
    Plan { metadata: recorded, attempt, ..plan }
}

/// The latest covered deadline up to `wanted`, if the move from `held` is worth a call.
pub fn later_deadline(
    observed: &Observed,
    lifetime_state: &LifetimeState,
    remote: &RemoteSandbox,
    held: Timestamp,
    wanted: Timestamp,
) -> Result<Timestamp, Cause> {
    let mut earliest = wanted.min(held.plus(observed.settings.pause_margin() / 2));
    if let Some(left) = left(lifetime_state, observed.occasion.now) {
        let needed = needed(observed, Some(left), lifetime_state.pauses_at_expiry);
        if held < needed.minus(TOLERANCE) {
            earliest = earliest.min(needed);
        }
    }
    observed.settings.rules.cover(&claim(observed, remote, false, earliest, wanted))
}

/// What is left of its lifetime and of the time for saving its outputs, if that is limited.
pub fn left(lifetime_state: &LifetimeState, now: Timestamp) -> Option<SignedDuration> {
    let by_the_clock = || lifetime_state.allowance().map(|limit| limit.saturating_sub(lifetime_state.spent(now)));
    let left = lifetime_state.expiry().map(|expiry| expiry.duration_since(now.whole())).or_else(by_the_clock);
    left.map(|left| left.saturating_add(lifetime_state.reserve()))
}

/// `intent`, with the record that `deadline` is being asked for.
pub fn with_request(observed: &Observed, intent: &Intent, remote: &RemoteSandbox, deadline: Timestamp) -> Intent {
    let request = DeadlineRequest { at: observed.occasion.now, deadline, usd_per_hour: price(observed, remote) };
    let mut recorded = intent.clone();
    recorded.detail.deadline_asked = Some(request);
    recorded
}
