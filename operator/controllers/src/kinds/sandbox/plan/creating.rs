//! An open create: look for what it made, and only then send another.

use jiff::SignedDuration;
use lizard_crds::{Reason, SandboxSpec};
use lizard_daemon::time::seconds;

use super::{cleanup, environment, fork, next_intent, start, step::Step};
use crate::{
    kinds::{
        common::{PlanExt, Recovery, Retry},
        sandbox::{Action, Observed, Plan, desired::limits_are_confirmed},
    },
    object::{Cause, State},
    ownership::sandbox::{Intent, spec_hash},
    remote::{Inquiry, RemoteSandbox, Sighting},
};

const LONGEST_PAUSE: SignedDuration = seconds(60);

/// What has become of an open create.
pub enum Creation<'a> {
    /// It has made this sandbox, which may be bound.
    Made(&'a Sighting<RemoteSandbox>, &'a RemoteSandbox),
    /// There is nothing to bind yet, and this is the next step.
    Open(Box<Plan>),
}

pub fn recover<'a>(observed: &'a Observed, intent: &Intent) -> Creation<'a> {
    let Some(spec) = wanted_spec(observed, intent) else { return Creation::Open(Box::new(cancel(observed, intent))) };
    let mut live = observed.others.iter().filter_map(|sighting| Some((sighting, sighting.live()?)));
    let found = live.find(|(_, made)| !fork::is_too_late_to_bind(observed, intent, made));
    let retry = Retry::AfterSearch(LONGEST_PAUSE);
    let start_again = || start::attempt(observed, Some(intent));
    let plan = match observed.open_create(intent).find_or_create(found, retry, start_again, next_intent::vacant(intent))
    {
        Recovery::Found((sighting, made)) => match unconfirmed(spec, intent, made) {
            Some(cause) => {
                let defaults_hash = intent.detail.defaults.hash(observed.settings.account_name());
                Plan::pending(State::Stalled, Cause { refused_defaults: Some(defaults_hash.into()), ..cause })
            }
            None => return Creation::Made(sighting, made),
        },
        Recovery::Plan(plan) => plan,
        // The record of a restored Sandbox is `Inherited`, and `restore` plans for it.
        Recovery::Lost => Plan::rest(),
    };
    Creation::Open(Box::new(plan))
}

/// The spec, if it still wants what the create asked for. After an edit it does not, and nothing has run in that
/// sandbox yet.
fn wanted_spec<'a>(observed: &'a Observed, intent: &Intent) -> Option<&'a SandboxSpec> {
    let object = observed.object;
    if intent.detail.cancelled || object.refusal().is_some() || object.asks_for_restart(intent.detail.restart.as_ref())
    {
        return None;
    }
    object.spec.as_ref().ok().filter(|spec| spec_hash(spec) == intent.detail.spec_hash)
}

/// Records that the start is cancelled, then deletes what it has made, and then closes its intent.
fn cancel(observed: &Observed, intent: &Intent) -> Plan {
    if !intent.detail.cancelled {
        let mut cancelled = intent.clone();
        cancelled.detail.cancelled = true;
        return Plan::record(cancelled.held());
    }
    match cleanup::of_start(observed, intent) {
        Some(step) => pending(observed, intent, step),
        None => Plan::record(next_intent::vacant(intent)),
    }
}

/// Why a sandbox must not be bound, if Lizard has not confirmed the isolation that was asked for.
fn unconfirmed(spec: &SandboxSpec, intent: &Intent, made: &RemoteSandbox) -> Option<Cause> {
    if let Some(cause) = environment::unconfirmed(intent, &made.sandbox) {
        return Some(cause);
    }
    if limits_are_confirmed(spec.network.as_ref().or(intent.detail.network()), &made.sandbox) {
        return None;
    }
    let message = "Lizard did not confirm the network limits, so the sandbox is deleted rather than run without them. \
                   Ask Lizard whether the account has them. For another try, edit the spec";
    Some(Cause::new(Reason::NetworkNotEnforced, message))
}

fn pending(observed: &Observed, intent: &Intent, step: Step) -> Plan {
    let open = observed.open_create(intent);
    match step {
        Step::Act(action) => open.follow(Inquiry::Ask, action),
        Step::Wait(until) => open.follow(Inquiry::Wait(until), Action::Look),
    }
}
