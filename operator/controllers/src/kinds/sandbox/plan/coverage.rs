//! Keeping Lizard's deadline within what the namespace's budgets cover, so that they hold without the operator.
//!
//! A limited lifetime is covered whole, or it is not granted. Time beyond that, which is all of an unlimited sandbox's and
//! the slack of `onExpiry: Pause`, is taken as far as there is money. Lizard deletes at its deadline, so a sandbox whose
//! deadline cannot move on is paused a margin before it.

use jiff::{SignedDuration, Timestamp};
use lizard_client::{NewSandbox, sizes};
use lizard_crds::{Lifetime, OnExpiry, names::condition};
use lizard_daemon::time::Moment;
use lizard_runtime::Attempt;

use super::{
    deadline::{FURTHEST_DEADLINE, TOLERANCE},
    draft::Draft,
    lifetime::{LifetimeState, limit},
};
use crate::{
    kinds::sandbox::{Action, Observed, Plan},
    object::{Cause, Object, OnFailure},
    ownership::sandbox::{DeadlineRequest, Intent},
    quota::{Amounts, Charge, Claim, SandboxRequest, Subject},
    remote::RemoteSandbox,
};

/// Cuts the timeout of a create to what is covered, and records it in `intent`. Gives the room that the create needs.
pub fn claim_start(
    observed: &Observed,
    term: &LifetimeState,
    intent: &mut Intent,
    new: &mut NewSandbox,
) -> Option<Claim> {
    let Observed { object, settings, occasion, .. } = *observed;
    let (rules, now) = (&settings.rules, occasion.now);
    if !rules.has_budget() {
        return rules.govern().then(|| object.start_claim(intent, settings));
    }
    let wanted = now.plus(new.timeout.try_into().unwrap_or(FURTHEST_DEADLINE));
    let needed = needed(observed, left(term, now), term.pauses_at_expiry).min(wanted);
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

/// Records in `intent` the deadline that a resume brings back to life, and gives the room that the resume needs.
pub fn claim_resume(draft: &Draft, intent: &mut Intent) -> Option<Claim> {
    let Draft { observed, term, known, .. } = *draft;
    let (settings, now) = (observed.settings, observed.occasion.now);
    if !settings.rules.has_budget() {
        return observed.object.resume_claim(now, settings);
    }
    let deadline = revived(draft, intent).max(needed(observed, left(term, now), term.pauses_at_expiry));
    intent.detail.deadline_asked = Some(DeadlineRequest { at: now, deadline, usd_per_hour: price(observed, known) });
    Some(claim(observed, known, true, deadline, deadline))
}

/// The move that has to come before a resume, if the deadline that stood still is more than is needed or covered.
pub fn shorten_before_resume(draft: &Draft, intent: &Intent) -> Option<Attempt<Object<lizard_crds::Sandbox>, Action>> {
    let Draft { observed, term, known, .. } = *draft;
    let (settings, now) = (observed.settings, observed.occasion.now);
    let (needed, revived) = (needed(observed, left(term, now), term.pauses_at_expiry), revived(draft, intent));
    let covered = settings.rules.cover(&claim(observed, known, true, needed, revived)).ok()?;
    if covered >= revived || revived <= needed.plus(TOLERANCE) {
        return None;
    }
    // With some room to spare, so that the resume still fits when its turn comes.
    let deadline = covered.minus(settings.pause_margin()).max(needed);
    let action = Action::SetDeadline { id: known.sandbox.id.to_string(), deadline };
    let then = Some(with_request(observed, intent, known, deadline).held());
    Some(Attempt { then, ..Attempt::new(action, OnFailure::Report(draft.phased())) })
}

/// Why no budget covers the longer lifetime `wanted`, of which `spent` is used, if so.
pub fn extension_obstacle(observed: &Observed, wanted: Lifetime, spent: SignedDuration) -> Option<Cause> {
    let (object, rules) = (observed.object, &observed.settings.rules);
    if let Some(cause) = rules.shortage() {
        return Some(cause.clone());
    }
    let known = observed.bound.as_ref()?.last.as_ref()?;
    let needed = needed(observed, limit(wanted).map(|limit| limit.saturating_sub(spent)), asks_for_pause(observed));
    let is_paused = object.status.pause_time.is_some();
    if !is_paused && known.deadline() >= Some(needed.minus(TOLERANCE)) {
        return None;
    }
    rules.cover(&claim(observed, known, is_paused, needed, needed)).err()
}

/// Why no budget would cover a successor, even with what the old sandbox gives back when it is paused, if so.
pub fn successor_obstacle(observed: &Observed, wish: &SandboxRequest) -> Option<Cause> {
    let rules = &observed.settings.rules;
    if let Some(cause) = rules.shortage() {
        return Some(cause.clone());
    }
    let known = observed.bound.as_ref()?.last.as_ref()?;
    let needed = needed(observed, limit(wish.lifetime), asks_for_pause(observed));
    let usd_per_hour = rules.expected_price(wish.account, wish.size?);
    let charge = Some(Charge { usd_per_hour, deadline: needed, earliest: needed });
    rules.cover(&Claim { charge, ..claim(observed, known, true, needed, needed) }).err()
}

/// Where the budgets let the deadline of a running sandbox be, when `wanted` is where it would be without them.
pub fn deadline(observed: &Observed, term: &LifetimeState, known: &RemoteSandbox, wanted: Timestamp) -> Timestamp {
    let (settings, now) = (observed.settings, observed.occasion.now);
    let time_to_pause = now.plus(settings.pause_margin());
    let Some(held) = known.deadline() else {
        let covered = settings.rules.cover(&claim(observed, known, false, time_to_pause.min(wanted), wanted));
        return covered.unwrap_or(time_to_pause.min(wanted));
    };
    match settings.rules.cutoff(&known.sandbox.id).map(|cutoff| cutoff.max(time_to_pause)) {
        Some(cutoff) if cutoff < held.minus(TOLERANCE) => wanted.min(cutoff),
        _ if wanted <= held => wanted,
        _ => later_deadline(observed, term, known, held, wanted).unwrap_or(held),
    }
}

/// When the deadline next has to be moved or looked at, given that without a budget it would be moved at `due`.
pub fn renewal(
    observed: &Observed,
    term: &LifetimeState,
    known: &RemoteSandbox,
    wanted: Timestamp,
    due: Option<Timestamp>,
) -> Option<Timestamp> {
    let (margin, now) = (observed.settings.pause_margin(), observed.occasion.now);
    let allowed = deadline(observed, term, known, wanted);
    match known.deadline() {
        Some(held) if allowed != wanted && allowed < held => Some(now),
        Some(held) if allowed != wanted && allowed == held && due.is_some_and(|due| due <= now) => {
            // Money may come free meanwhile, and a later deadline outlasts a longer outage.
            [held.minus(margin), now.plus(margin)].into_iter().filter(|time| now < *time).min()
        }
        _ => due,
    }
}

/// Has `plan`, which moves the deadline to `deadline`, commit the money first, and leave a record for the next leader.
pub fn commit(observed: &Observed, known: &RemoteSandbox, deadline: Timestamp, plan: Plan) -> Plan {
    let Some(intent) = observed.record.intent().filter(|_| observed.settings.rules.has_budget()) else { return plan };
    let recorded = Some(with_request(observed, intent, known, deadline).held());
    if known.deadline().is_none_or(|held| deadline <= held) {
        return Plan { attempt: plan.attempt.map(|attempt| Attempt { then: recorded, ..attempt }), ..plan };
    }
    let claim = Some(claim(observed, known, false, deadline, deadline));
    let attempt = plan.attempt.map(|attempt| Attempt { claim, undo: Some(intent.held()), ..attempt });
    Plan { metadata: recorded, attempt, ..plan }
}

/// Why a budget has it paused, or keeps it so, if one does.
pub fn lapse(draft: &Draft) -> Option<Cause> {
    let Draft { observed, term, known, .. } = *draft;
    let (object, now) = (observed.object, observed.occasion.now);
    let needed = needed(observed, left(term, now), term.pauses_at_expiry);
    if term.clock.is_paused() {
        // Any other pause that is to end waits in the queue, as a start does.
        let is_held_paused = object.waits_for_money() && object.cause(condition::PAUSED).is_some();
        if object.status.pause_time.is_some() && !is_held_paused {
            return None;
        }
        return observed.settings.rules.cover(&claim(observed, known, true, needed, needed)).err();
    }
    let held = known.deadline()?;
    if held >= needed.minus(TOLERANCE) || now < held.minus(observed.settings.pause_margin()) {
        return None;
    }
    later_deadline(observed, term, known, held, needed).err()
}

/// The latest covered deadline up to `wanted`, if the move from `held` is worth a call.
fn later_deadline(
    observed: &Observed,
    term: &LifetimeState,
    known: &RemoteSandbox,
    held: Timestamp,
    wanted: Timestamp,
) -> Result<Timestamp, Cause> {
    let mut earliest = wanted.min(held.plus(observed.settings.pause_margin() / 2));
    if let Some(left) = left(term, observed.occasion.now) {
        let needed = needed(observed, Some(left), term.pauses_at_expiry);
        if held < needed.minus(TOLERANCE) {
            earliest = earliest.min(needed);
        }
    }
    observed.settings.rules.cover(&claim(observed, known, false, earliest, wanted))
}

/// What is left of its lifetime, if that is limited.
fn left(term: &LifetimeState, now: Timestamp) -> Option<SignedDuration> {
    let by_the_clock = || limit(term.lifetime).map(|limit| limit.saturating_sub(term.spent(now)));
    term.expiry().map(|expiry| expiry.duration_since(now.whole())).or_else(by_the_clock)
}

fn asks_for_pause(observed: &Observed) -> bool {
    observed.object.spec.as_ref().is_ok_and(|spec| spec.on_expiry == Some(OnExpiry::Pause))
}

/// The earliest deadline with which it can run from now on, for what is `left` of its lifetime.
fn needed(observed: &Observed, left: Option<SignedDuration>, pauses_at_expiry: bool) -> Timestamp {
    let margin = observed.settings.pause_margin();
    let length = match left {
        Some(left) if pauses_at_expiry => left.saturating_add(margin),
        Some(left) => left,
        // So that it runs for a while before it is paused again.
        None => margin * 2,
    };
    observed.occasion.now.whole().plus(length.min(FURTHEST_DEADLINE))
}

/// The deadline that a paused sandbox would have if it resumed now. A pause that was seen late makes this too early, by
/// just the time that the meter has counted too much.
fn revived(draft: &Draft, intent: &Intent) -> Timestamp {
    let (settings, now) = (draft.observed.settings, draft.observed.occasion.now);
    let (paused_at, request) = (draft.term.clock.pause_time.unwrap_or(now), intent.detail.deadline_asked);
    let frozen = match (request, draft.known.deadline()) {
        (Some(request), _) if request.at >= paused_at => request.timeout(),
        (_, Some(held)) => held.duration_since(paused_at),
        (Some(request), None) => request.timeout(),
        (None, None) => left(draft.term, now).unwrap_or_default().saturating_add(settings.deadline_horizon),
    };
    now.plus(frozen)
}

fn price(observed: &Observed, known: &RemoteSandbox) -> f64 {
    let status = &observed.object.status;
    let shown = || status.price_per_hour.as_ref()?.parse().ok();
    let likely = || sizes::likely_price(status.size.as_deref().unwrap_or_default());
    known.sandbox.price_per_hour.or_else(shown).unwrap_or_else(likely)
}

/// The claim of a resume, or else of a later deadline.
fn claim(
    observed: &Observed,
    known: &RemoteSandbox,
    is_resume: bool,
    earliest: Timestamp,
    deadline: Timestamp,
) -> Claim {
    let Observed { object, settings, occasion, .. } = *observed;
    let id = known.sandbox.id.clone();
    let (subject, amounts) = if is_resume {
        (Subject::Resume { id: id.to_string() }, Amounts::sandbox(object.status.size.as_deref().unwrap_or_default()))
    } else {
        (Subject::Deadline { id: id.to_string() }, Amounts::default())
    };
    let charge = Some(Charge { usd_per_hour: price(observed, known), deadline, earliest });
    Claim { charge, ..Claim::new(object, subject, amounts, occasion.now, settings.create_window) }
}

fn with_request(observed: &Observed, intent: &Intent, known: &RemoteSandbox, deadline: Timestamp) -> Intent {
    let request = DeadlineRequest { at: observed.occasion.now, deadline, usd_per_hour: price(observed, known) };
    let mut recorded = intent.clone();
    recorded.detail.deadline_asked = Some(request);
    recorded
}
