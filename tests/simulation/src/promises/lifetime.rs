//! What a Sandbox asks for and how long it has left, worked out apart from the planner.

use jiff::{SignedDuration, Timestamp};
use lizard_controllers::{
    object::Object,
    ownership::sandbox::{Intent, spec_hash},
};
use lizard_crds::{Lifetime, OnExpiry, Reason, Sandbox, SandboxSpec, SandboxStatus, names::condition};
use lizard_daemon::time::{Moment, seconds};

/// How long a job may run beyond its lifetime to have its outputs saved, with the deadline horizon of these runs.
pub const SAVING_TIME: SignedDuration = seconds(240);

/// Whether it has outputs, in a spec that has not been edited since its start.
pub fn has_results(object: &Object<Sandbox>) -> bool {
    !spec(object).outputs.is_empty() && object.status.spec_hash == Some(spec_hash(spec(object)))
}

pub fn spec(object: &Object<Sandbox>) -> &SandboxSpec {
    object.spec.as_ref().unwrap()
}

pub fn intent(object: &Object<Sandbox>) -> Option<Intent> {
    Intent::read(object).ok().flatten()
}

pub fn nonce(object: &Object<Sandbox>) -> Option<String> {
    intent(object).map(|intent| intent.detail.nonce)
}

pub fn ending(object: &Object<Sandbox>) -> Option<Reason> {
    object.cause(condition::FINISHED).map(|cause| cause.reason)
}

pub fn limit(lifetime: Lifetime) -> Option<SignedDuration> {
    if let Lifetime::Limited(duration) = lifetime { Some(duration.signed()) } else { None }
}

/// How much of its lifetime a status says is used by `now`.
pub fn spent(status: &SandboxStatus, now: Timestamp) -> SignedDuration {
    let since = if status.pause_time.is_none() { status.resume_time.or(status.start_time) } else { None };
    status.running_time.map_or(seconds(0), |time| time.signed())
        + since.map_or(seconds(0), |since| now.duration_since(since))
}

pub fn is_to_be_replaced(object: &Object<Sandbox>) -> bool {
    intent(object).is_some_and(|intent| object.replacement_asked_for(&intent).is_some())
}

/// What is left of the lifetime in its spec, or of that in its status if that has a reason to differ.
pub fn time_left(object: &Object<Sandbox>, now: Timestamp) -> Option<SignedDuration> {
    let (written, status) = (spec(object).lifetime?, &object.status);
    let granted = status.lifetime.unwrap_or(written);
    let lifetime = match object.refusal() {
        _ if status.overridden_lifetime == Some(written) => granted,
        _ if is_to_be_replaced(object) && written < granted => granted,
        Some(_) => written.min(granted),
        None if object.waits_for_money() => written.min(granted),
        None => written,
    };
    let left = limit(lifetime)? - spent(status, now);
    if has_results(object) && status.has_work_ended() {
        return Some(left + SAVING_TIME);
    }
    // Lizard may have refused to make up for a pause.
    match status.expiration_time {
        Some(cutoff) if lifetime <= granted && !pauses_at_expiry(object) => Some(left.min(now.duration_until(cutoff))),
        _ => Some(left),
    }
}

pub fn is_used_up(object: &Object<Sandbox>, now: Timestamp) -> bool {
    time_left(object, now).is_some_and(|left| left <= seconds(0))
}

pub fn pauses_at_expiry(object: &Object<Sandbox>) -> bool {
    // A disk is also kept when the longer lifetime that was to bring it back has been refused.
    let banked = object.status.running_time.map_or(seconds(0), |time| time.signed());
    let is_spent = |lifetime: Option<Lifetime>| lifetime.and_then(limit).is_some_and(|limit| banked >= limit);
    let is_kept = object.refusal().is_some() && is_spent(object.status.lifetime) && !is_spent(spec(object).lifetime);
    // And so is any disk that is paused.
    let has_idle_timeout = spec(object).sleeps_after(None).is_some() || object.status.idle_timeout.is_some();
    is_kept || has_idle_timeout || object.status.pause_time.is_some() || spec(object).on_expiry == Some(OnExpiry::Pause)
}

/// Whether its lifetime or `keepPausedFor` has it deleted by `now`.
pub fn is_due(object: &Object<Sandbox>, now: Timestamp) -> bool {
    let keep = spec(object).keep_paused_for.and_then(limit);
    let is_pause_over =
        object.status.requested_pause_time.zip(keep).is_some_and(|(paused, keep)| now >= paused.plus(keep));
    is_pause_over && asks_for_pause(object, now) || is_used_up(object, now) && !pauses_at_expiry(object)
}

fn asks_for_pause(object: &Object<Sandbox>, now: Timestamp) -> bool {
    object.status.sleep_time.is_some()
        || spec(object).paused == Some(true)
        || spec(object).on_expiry == Some(OnExpiry::Pause) && is_used_up(object, now)
}
