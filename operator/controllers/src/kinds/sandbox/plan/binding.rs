//! An open create: bind what it made, or look for that, and only then send another.

use jiff::SignedDuration;
use lizard_crds::{
    Reason, SandboxStatus,
    names::{condition, phase},
};
use lizard_daemon::time::{Moment, doubled, seconds};

use super::{Action, Plan, Step, cleanup, environment, replacement, report, start};
use crate::{
    runner::{Cause, OnFailure, State, Status},
    sandbox::{
        Observed,
        desired::{limits_are_confirmed, network_of, spec_hash},
        record::Intent,
    },
};

const FIRST_PAUSE: SignedDuration = seconds(5);
const LONGEST_PAUSE: SignedDuration = seconds(60);

pub fn plan(observed: &Observed, intent: &Intent) -> Plan {
    let Observed { object, settings, occasion, .. } = *observed;
    if intent.detail.cancelled {
        let left = cleanup::of_start(observed, intent);
        return left.map_or_else(|| Plan::mark(replacement::vacant(intent)), |step| pending(observed, step));
    }
    // What was asked for before an edit is not what is wanted now, and nothing has run in it yet.
    let spec = object.spec.as_ref().ok().filter(|spec| spec_hash(spec) == intent.detail.spec_hash);
    let Some(spec) =
        spec.filter(|_| object.refusal().is_none() && !object.asks_for_restart(intent.detail.restart.as_ref()))
    else {
        let mut cancelled = intent.clone();
        cancelled.detail.cancelled = true;
        return Plan::mark(cancelled.held());
    };

    if let Some((found, made)) = observed.others.iter().find_map(|it| Some((it, it.live()?))) {
        if let Some(cause) = environment::unconfirmed(intent, &made.sandbox) {
            return Plan::pending(State::Stalled, cause);
        }
        if limits_are_confirmed(network_of(spec, &intent.detail.defaults), &made.sandbox) {
            return report::bind(observed, intent, found, made, intent.detail.lifetime);
        }
        let message = "Lizard did not confirm the network limits, so the sandbox is deleted rather than run without \
                       them. Ask Lizard whether the account has them; any edit of the spec leads to another try";
        return Plan::pending(State::Stalled, Cause::new(Reason::NetworkNotEnforced, message));
    }

    let pause_end = intent.attempted_at.plus(doubled(FIRST_PAUSE, intent.attempts.saturating_sub(1), LONGEST_PAUSE));
    let window_end = intent.attempted_at.plus(settings.create_window);
    let recent_enough = pause_end.max(occasion.began.min(window_end));
    match observed.search.continue_until(intent.attempted_at, recent_enough, occasion.now) {
        Some(inquiry) => pending(observed, Step::of(inquiry, Action::Look)),
        None => match start::attempt(observed, Some(intent)) {
            plan if plan.attempt.as_ref().is_some_and(|attempt| attempt.claim.is_none()) => plan,
            // It cannot try again now, or may have to queue, and an open create would keep its Volume from being deleted.
            waiting if observed.search.at >= Some(window_end) => {
                Plan { marks: Some(replacement::vacant(intent)), attempt: None, ..waiting }
            }
            waiting => waiting.until(window_end),
        },
    }
}

fn pending(observed: &Observed, step: Step) -> Plan {
    let object = observed.object;
    // The status is the only memory of a refusal.
    if object.refusal().is_some() {
        return step.quietly();
    }
    // Lizard's own words on why there is no answer tell more than ours.
    let cause = object.cause(condition::RECONCILING).filter(|cause| cause.reason == Reason::LizardUnavailable);
    let cause = cause.unwrap_or_else(|| {
        Cause::new(Reason::CreateUnconfirmed, "A create got no answer. Looking for its sandbox before sending another")
    });
    let on_failure = OnFailure::Report(SandboxStatus::default().in_phase(phase::PENDING));
    step.into_plan(on_failure, Plan::pending(State::Progressing, cause))
}
