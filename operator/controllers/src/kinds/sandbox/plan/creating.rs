//! An open create: bind what it made, or look for that, and only then send another.

use jiff::SignedDuration;
use lizard_crds::{Reason, SandboxSpec};
use lizard_daemon::time::seconds;

use super::{cleanup, draft, environment, replacement, start, step::Step};
use crate::{
    kinds::{
        common::{PlanExt, Recovery, Retry},
        sandbox::{
            Action, Observed, Plan,
            desired::{limits_are_confirmed, network_of},
        },
    },
    object::{Cause, State},
    ownership::sandbox::{Intent, spec_hash},
    remote::{Inquiry, RemoteSandbox},
};

const LONGEST_PAUSE: SignedDuration = seconds(60);

pub fn plan(observed: &Observed, intent: &Intent) -> Plan {
    let object = observed.object;
    if intent.detail.cancelled {
        let left = cleanup::of_start(observed, intent);
        return left.map_or_else(|| Plan::record(replacement::vacant(intent)), |step| pending(observed, intent, step));
    }
    // What was asked for before an edit is not what is wanted now, and nothing has run in it yet.
    let spec = object.spec.as_ref().ok().filter(|spec| spec_hash(spec) == intent.detail.spec_hash);
    let Some(spec) =
        spec.filter(|_| object.refusal().is_none() && !object.asks_for_restart(intent.detail.restart.as_ref()))
    else {
        let mut cancelled = intent.clone();
        cancelled.detail.cancelled = true;
        return Plan::record(cancelled.held());
    };

    let found = observed.others.iter().find_map(|sighting| Some((sighting, sighting.live()?)));
    let (retry, start_again) = (Retry::AfterSearch(LONGEST_PAUSE), || start::attempt(observed, Some(intent)));
    match observed.open_create(intent).find_or_create(found, retry, start_again, replacement::vacant(intent)) {
        Recovery::Found((found, made)) => match unconfirmed(spec, intent, made) {
            Some(cause) => Plan::pending(State::Stalled, cause),
            None => draft::bind(observed, intent, found, made, intent.detail.lifetime),
        },
        Recovery::Plan(plan) => plan,
        // The record of a restored Sandbox is `Inherited`, and `restore` plans for it.
        Recovery::Lost => Plan::rest(),
    }
}

/// Why a sandbox must not be bound, if Lizard has not confirmed the isolation that was asked for.
fn unconfirmed(spec: &SandboxSpec, intent: &Intent, made: &RemoteSandbox) -> Option<Cause> {
    if let Some(cause) = environment::unconfirmed(intent, &made.sandbox) {
        return Some(cause);
    }
    if limits_are_confirmed(network_of(spec, &intent.detail.defaults), &made.sandbox) {
        return None;
    }
    let message = "Lizard did not confirm the network limits, so the sandbox is deleted rather than run without them. \
                   Ask Lizard whether the account has them; any edit of the spec leads to another try";
    Some(Cause::new(Reason::NetworkNotEnforced, message))
}

fn pending(observed: &Observed, intent: &Intent, step: Step) -> Plan {
    let open = observed.open_create(intent);
    match step {
        Step::Act(action) => open.follow(Inquiry::Ask, action),
        Step::Wait(until) => open.follow(Inquiry::Wait(until), Action::Look),
    }
}
