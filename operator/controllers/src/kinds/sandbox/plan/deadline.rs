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

/// How far ahead a deadline is put when the final deadline is further off than that, or there is none.
fn reach(lifetime_state: &LifetimeState, settings: &EffectiveSettings) -> SignedDuration {
    if lifetime_state.lifetime == Lifetime::Unlimited { settings.deadline_horizon } else { FURTHEST_DEADLINE }
}

/// The deadline that needs no renewal, if there is one.
///
/// Lizard deletes at its deadline, so a sandbox that is to be paused, or to have its outputs saved, needs a later one.
pub fn final_deadline(lifetime_state: &LifetimeState, settings: &EffectiveSettings) -> Option<Timestamp> {
    let slack = if lifetime_state.pauses_at_expiry { settings.deadline_horizon } else { lifetime_state.reserve() };
    lifetime_state.expiry().map(|expiry| expiry.plus(slack))
}

/// Where to put Lizard's deadline now.
pub fn target(lifetime_state: &LifetimeState, settings: &EffectiveSettings, now: Timestamp) -> Timestamp {
    final_deadline(lifetime_state, settings).unwrap_or(Timestamp::MAX).min(now.plus(reach(lifetime_state, settings)))
}

/// When Lizard's deadline next has to be moved. `None` if it can stay.
pub fn renewal(observed: &Observed, lifetime_state: &LifetimeState, remote: &RemoteSandbox) -> Option<Timestamp> {
    let settings = observed.settings;
    let now = observed.occasion.now;
    let target = target(lifetime_state, settings, now);
    let final_deadline = final_deadline(lifetime_state, settings);
    let reach = reach(lifetime_state, settings);
    // It may be the slack that was refused.
    let least =
        if lifetime_state.obstacle.is_some() { lifetime_state.expiry().unwrap_or(target).min(target) } else { target };
    let due = match remote.deadline() {
        Some(held) if held > target.plus(TOLERANCE) => Some(now),
        Some(held) if Some(target) == final_deadline => (held < least.minus(TOLERANCE)).then_some(now),
        // Halfway, so that an outage has as long again to pass.
        Some(held) => {
            [held.minus(reach / 2)].into_iter().chain(final_deadline.map(|deadline| deadline.minus(reach))).min()
        }
        None => Some(now),
    };
    coverage::renewal(observed, lifetime_state, remote, target, due)
}

/// Whether a move has just failed. Trying it first on every pass would starve the boot, and any pause.
pub fn has_just_failed(observed: &Observed, remote: &RemoteSandbox) -> bool {
    remote.deadline_tried.as_deref().copied().is_some_and(|(generation, at)| {
        generation == observed.object.generation() && observed.occasion.now < at.plus(OTHERS_FIRST)
    })
}

pub fn move_it(observed: &Observed, lifetime_state: &LifetimeState, remote: &RemoteSandbox) -> Plan {
    let deadline = coverage::deadline(
        observed,
        lifetime_state,
        remote,
        target(lifetime_state, observed.settings, observed.occasion.now),
    );
    let action = Action::SetDeadline { id: remote.sandbox.id.clone(), deadline };
    // Only growth can be refused for good. Renewing and shortening are what the guarantees rest on.
    let status = observed.object.status.clone();
    let adds_slack = lifetime_state.pauses_at_expiry
        && final_deadline(lifetime_state, observed.settings) == Some(deadline)
        && remote
            .deadline()
            .zip(lifetime_state.expiry())
            .is_some_and(|(held, expiry)| (expiry.minus(TOLERANCE)..deadline).contains(&held));
    let on_failure = match &lifetime_state.obstacle {
        Some(_) => OnFailure::Retry,
        None if adds_slack || Some(lifetime_state.lifetime) > status.lifetime => OnFailure::ReportOrStall(status),
        None => match remote.deadline() {
            Some(held)
                if held < deadline && !lifetime_state.pauses_at_expiry && lifetime_state.expiry() == Some(deadline) =>
            {
                OnFailure::Accept {
                    refused: Box::new(cut_short(lifetime_state, remote, held, status.clone())),
                    fields: status,
                }
            }
            _ => OnFailure::Report(status),
        },
    };
    let needs_fresh_object = remote.deadline().is_none_or(|held| deadline < held);
    let plan = Plan::attempt(Attempt { needs_fresh_object, ..Attempt::new(action, on_failure) });
    coverage::commit(observed, remote, deadline, plan)
}

/// Lizard does not make up for a pause, as on its trial. The sandbox then expires when Lizard says.
fn cut_short(
    lifetime_state: &LifetimeState,
    remote: &RemoteSandbox,
    held: Timestamp,
    status: SandboxStatus,
) -> Verdict<SandboxStatus> {
    let id = &remote.sandbox.id;
    let held = held.whole();
    let message =
        format!("Lizard refuses a later deadline, so sandbox {id} ends at {held}, before its lifetime is over");
    Verdict {
        state: State::Progressing,
        cause: Cause::new(Reason::LifetimeDiffers, message),
        fields: SandboxStatus { lifetime: Some(lifetime_state.lifetime), expiration_time: Some(held), ..status },
    }
}
