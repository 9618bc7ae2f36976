//! Keeping Lizard's deadline where it should be. It is what ends a sandbox if the operator never comes back.

use jiff::{SignedDuration, Timestamp};
use lizard_crds::{Lifetime, Reason, SandboxStatus};
use lizard_daemon::time::{Moment, seconds};
use lizard_runtime::Attempt;

use super::{
    coverage,
    lifetime::LifetimeState,
    time_limits::{FURTHEST_DEADLINE, TOLERANCE},
};
use crate::{
    admission::EffectiveSettings,
    kinds::sandbox::{Action, Observed, Plan},
    object::{Cause, OnFailure, State, Verdict},
    remote::RemoteSandbox,
};

/// How long everything else goes first after a move has failed. It is longer than the longest backoff.
const OTHERS_FIRST: SignedDuration = seconds(90);

/// How far ahead a deadline is put when its place is further off than that, or nowhere.
fn reach(term: &LifetimeState, settings: &EffectiveSettings) -> SignedDuration {
    if term.lifetime == Lifetime::Unlimited { settings.deadline_horizon } else { FURTHEST_DEADLINE }
}

/// Where the deadline can stay. Lizard deletes at its deadline, so a sandbox that is to be paused needs a later one.
pub fn place(term: &LifetimeState, settings: &EffectiveSettings) -> Option<Timestamp> {
    term.expiry().map(|expiry| if term.pauses_at_expiry { expiry.plus(settings.deadline_horizon) } else { expiry })
}

/// Where to put Lizard's deadline now.
pub fn target(term: &LifetimeState, settings: &EffectiveSettings, now: Timestamp) -> Timestamp {
    place(term, settings).unwrap_or(Timestamp::MAX).min(now.plus(reach(term, settings)))
}

/// When Lizard's deadline next has to be moved. `None` if it can stay.
pub fn renewal(observed: &Observed, term: &LifetimeState, known: &RemoteSandbox) -> Option<Timestamp> {
    let (settings, now) = (observed.settings, observed.occasion.now);
    let (target, place, reach) = (target(term, settings, now), place(term, settings), reach(term, settings));
    // It may be the slack that was refused.
    let least = if term.obstacle.is_some() { term.expiry().unwrap_or(target).min(target) } else { target };
    let due = match known.deadline() {
        Some(held) if held > target.plus(TOLERANCE) => Some(now),
        Some(held) if Some(target) == place => (held < least.minus(TOLERANCE)).then_some(now),
        // Halfway, so that an outage has as long again to pass.
        Some(held) => [held.minus(reach / 2)].into_iter().chain(place.map(|deadline| deadline.minus(reach))).min(),
        None => Some(now),
    };
    coverage::renewal(observed, term, known, target, due)
}

/// Whether a move has just failed. Trying it first on every pass would starve the boot, and any pause.
pub fn has_just_failed(observed: &Observed, known: &RemoteSandbox) -> bool {
    known.deadline_tried.is_some_and(|(generation, at)| {
        generation == observed.object.generation() && observed.occasion.now < at.plus(OTHERS_FIRST)
    })
}

pub fn move_it(observed: &Observed, term: &LifetimeState, known: &RemoteSandbox) -> Plan {
    let deadline = coverage::deadline(observed, term, known, target(term, observed.settings, observed.occasion.now));
    let action = Action::SetDeadline { id: known.sandbox.id.to_string(), deadline };
    // Only growth can be refused for good. Renewing and shortening are what the guarantees rest on.
    let status = observed.object.status.clone();
    let adds_slack = term.pauses_at_expiry
        && place(term, observed.settings) == Some(deadline)
        && known
            .deadline()
            .zip(term.expiry())
            .is_some_and(|(held, expiry)| (expiry.minus(TOLERANCE)..deadline).contains(&held));
    let on_failure = match &term.obstacle {
        Some(_) => OnFailure::Retry,
        None if adds_slack || Some(term.lifetime) > status.lifetime => OnFailure::ReportOrStall(status),
        None => match known.deadline() {
            Some(held) if held < deadline && !term.pauses_at_expiry && term.expiry() == Some(deadline) => {
                OnFailure::Accept { refused: Box::new(cut_short(term, known, held, status.clone())), fields: status }
            }
            _ => OnFailure::Report(status),
        },
    };
    let needs_fresh_object = known.deadline().is_none_or(|held| deadline < held);
    let plan = Plan::attempt(Attempt { needs_fresh_object, ..Attempt::new(action, on_failure) });
    coverage::commit(observed, known, deadline, plan)
}

/// Lizard does not make up for a pause, as on its trial. The sandbox then expires when Lizard says.
fn cut_short(
    term: &LifetimeState,
    known: &RemoteSandbox,
    held: Timestamp,
    status: SandboxStatus,
) -> Verdict<SandboxStatus> {
    let (id, held) = (&known.sandbox.id, held.whole());
    let message =
        format!("Lizard refuses a later deadline, so sandbox {id} ends at {held}, before its lifetime is over");
    Verdict {
        state: State::Progressing,
        cause: Cause::new(Reason::LifetimeDiffers, message),
        fields: SandboxStatus { lifetime: Some(term.lifetime), expiration_time: Some(held), ..status },
    }
}
