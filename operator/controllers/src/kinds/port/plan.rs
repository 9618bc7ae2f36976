//! Every decision about an ExposedPort. Nothing here does I/O.
//!
//! Publishing is idempotent and Lizard cannot list what is published, so a port needs no intent: its finalizer says
//! that the port may be open, and its Secret says for which sandbox.

use lizard_crds::{ExposedPortSpec, ExposedPortStatus, Reason, names::phase};
use lizard_runtime::{Attempt, FinalizerAndIntent};

use super::{Action, Observed, Plan, SecretState, Target, route};
use crate::{
    kinds::{common::PlanExt, sandbox::Dependent},
    object::{Cause, OnFailure, State, Status},
};

pub fn plan(observed: &Observed) -> Plan {
    let object = observed.object;
    if object.is_deleting()
        && let Some(plan) = Plan::let_go(object, None, "its open port")
    {
        return plan;
    }
    let spec = object.spec.clone().and_then(|spec| match u16::try_from(spec.port) {
        Ok(port) => Ok((spec, port)),
        Err(_) => Err(Cause::new(Reason::InvalidSpec, "spec.port is not a port: write one from 1 to 65535")),
    });
    match spec {
        Ok((spec, port)) if object.is_deleting() => close(observed, &spec, port),
        Ok((spec, port)) => route::plan(observed, &spec, open(observed, &spec, port)),
        Err(_) if object.is_deleting() => {
            Plan::release(object).noting(Reason::Abandoned, "Its spec cannot be read, so its port stays open, if it is")
        }
        Err(cause) => Plan::stall(object, cause),
    }
}

fn open(observed: &Observed, spec: &ExposedPortSpec, port: u16) -> Plan {
    let Observed { object, peers, .. } = observed;
    let name = object.secret_name(spec);
    let is_ready = route::was_served(object);
    // After a sleep, or any time as something other than Ready, it is published again, since a resume may have closed it.
    let is_published = is_ready && object.status.url.is_some();
    let id = match &observed.target {
        Target::Running { is_booting: true, .. } if !is_ready => {
            return keep_secret(observed, name, waiting(spec, "is not Ready"));
        }
        Target::Running { id, .. } => id,
        Target::Sleeping if spec.route.is_some() => return asleep(observed, spec, name),
        Target::Sleeping => return keep_secret(observed, name, waiting(spec, "sleeps")),
        Target::Paused => return keep_secret(observed, name, waiting(spec, "is paused")),
        // It most likely is the same sandbox, as after `kubectl replace`, so the URL is not taken away meanwhile.
        Target::Unverified if is_ready => return Plan::rest(),
        Target::Unverified => return Plan::pending(State::Progressing, waiting(spec, "is being restored")),
        Target::Unavailable { why, .. } => return keep_secret(observed, name, waiting(spec, why)),
        Target::Absent(why) => return withdraw(observed, name, Plan::pending(State::Progressing, waiting(spec, why))),
        Target::Limited => {
            let sandbox = &spec.sandbox_ref.name;
            let message = format!(
                "Sandbox {sandbox:?} has network limits, and Lizard publishes no port of such a one. Use one with egress: Open"
            );
            return withdraw(observed, name, Plan::pending(State::Stalled, Cause::new(Reason::EgressLimited, message)));
        }
    };

    let pending = ExposedPortStatus::default().in_phase(phase::PENDING);

    match &observed.secret {
        None => {
            Plan::act(Action::ReadSecret(name), if is_ready { OnFailure::Retry } else { OnFailure::Report(pending) })
        }
        Some(SecretState::Foreign) => route::secret_conflict(&name),
        Some(_) if let Some(cause) = object.refusal() => Plan::pending(State::Stalled, cause),
        Some(_) if !is_published && let Some(cause) = observed.obstacle.clone() => Plan::pending(State::Stalled, cause),
        Some(_) if !object.has_finalizer() => hold(observed),
        Some(SecretState::Intact { sandbox_id, url, hostname })
            if sandbox_id == id && (is_published || observed.has_published) =>
        {
            let mut cause = exposed(spec, observed.route.url.as_ref().unwrap_or(url), &name);
            if observed.sandbox_can_sleep && Dependent::of_port(object).is_some() {
                let note =
                    "It has no route, so it keeps its sandbox awake and billing. To let that sleep, write route: {}";
                cause = Cause::new(cause.reason, format!("{}. {note}", cause.message));
            }
            let fields = ExposedPortStatus {
                url: Some(url.clone()),
                // It changes only with the URL, so that a status which lacks it is not rewritten for that.
                sandbox_id: if object.status.url.as_ref() == Some(url) {
                    object.status.sandbox_id.clone()
                } else {
                    Some(id.clone())
                },
                hostname: Some(hostname.clone()),
                secret_name: Some(name),
                ..ExposedPortStatus::default()
            };
            Plan::report(State::Ready, cause, fields.in_phase(phase::EXPOSED))
        }
        Some(_) if !peers.cache_has_caught_up => Plan::rest(),
        Some(_) if let Some(leaver) = &peers.one_leaves => {
            let message = format!("Waiting for ExposedPort {leaver:?}, which names the same port and is being deleted");
            Plan::pending(State::Progressing, Cause::new(Reason::WaitingForPort, message))
        }
        Some(_) => Plan::act(
            Action::Publish { sandbox_id: id.as_str().into(), port, secret: name },
            OnFailure::ReportOrStall(pending),
        ),
    }
}

/// The sandbox takes no port now, which may last. A Secret from a backup gets its owner meanwhile, so that it goes with
/// this object. A port that is new has none to look for.
fn keep_secret(observed: &Observed, secret: String, cause: Cause) -> Plan {
    let report = Plan::pending(State::Progressing, cause);
    let action = match &observed.secret {
        None if observed.object.has_finalizer() || matches!(observed.target, Target::Paused | Target::Sleeping) => {
            Action::ReadSecret(secret)
        }
        Some(SecretState::Unowned) => Action::AdoptSecret(secret),
        _ => return report,
    };
    Plan { attempt: Some(Attempt::new(action, OnFailure::Retry)), ..report }
}

/// A route is Ready while its sandbox sleeps, since it works. Lizard's URL does not.
fn asleep(observed: &Observed, spec: &ExposedPortSpec, secret: String) -> Plan {
    if let Some(cause) = observed.route.obstacle.clone().filter(|cause| cause.reason == Reason::NoRouter) {
        return Plan::pending(State::Stalled, cause);
    }
    // The router publishes the port after a wake, and does not wait for the operator.
    if !observed.object.has_finalizer() {
        return hold(observed);
    }
    let cause = exposed(spec, observed.route.url.as_deref().unwrap_or_default(), &secret);
    let fields = ExposedPortStatus { secret_name: Some(secret), ..ExposedPortStatus::default() };
    Plan::report(State::Ready, cause, fields.in_phase(phase::EXPOSED))
}

fn hold(observed: &Observed) -> Plan {
    Plan::record(FinalizerAndIntent { finalizer: true, ..observed.object.finalizer_and_intent() })
}

fn exposed(spec: &ExposedPortSpec, url: &str, secret: &str) -> Cause {
    Cause::new(Reason::Exposed, format!("Port {} is at {url}, and its token in Secret {secret:?}", spec.port))
}

/// There is no sandbox to have a port. Lizard's token goes, so that nothing starts with a dead URL, and so does the
/// finalizer.
fn withdraw(observed: &Observed, secret: String, report: Plan) -> Plan {
    let action = match &observed.secret {
        _ if !observed.object.has_finalizer() => return report,
        None => Action::ReadSecret(secret),
        Some(SecretState::Intact { .. } | SecretState::Outdated | SecretState::Unowned)
            if observed.route.url.is_some() =>
        {
            Action::RemoveLizardToken(secret)
        }
        Some(SecretState::Intact { .. } | SecretState::Outdated | SecretState::Unowned) => Action::DeleteSecret(secret),
        Some(SecretState::Missing | SecretState::Foreign | SecretState::Unpublished) => {
            return Plan { metadata: Plan::release(observed.object).metadata, ..report };
        }
    };
    Plan { attempt: Some(Attempt::new(action, OnFailure::Retry)), ..report }
}

/// The garbage collector deletes the Secret.
fn close(observed: &Observed, spec: &ExposedPortSpec, port: u16) -> Plan {
    let Observed { object, peers, .. } = observed;
    match &observed.target {
        Target::Absent(_) | Target::Limited => Plan::release(object),
        _ if !peers.cache_has_caught_up => Plan::rest(),
        _ if peers.one_stays => Plan::release(object),
        Target::Unverified => Plan::terminating(object, waiting(spec, "is being restored")),
        Target::Paused => Plan::terminating(object, waiting(spec, "is paused: the port is closed when it resumes")),
        Target::Sleeping => Plan::terminating(object, waiting(spec, "sleeps: it is woken to close the port")),
        Target::Running { id, .. } | Target::Unavailable { id, .. } => {
            let on_failure = OnFailure::Report(object.status.clone().in_phase(phase::TERMINATING));
            let attempt = Attempt::new(Action::Close { sandbox_id: id.as_str().into(), port }, on_failure);
            Plan::attempt(Attempt { needs_fresh_object: true, then: Plan::release(object).metadata, ..attempt })
        }
    }
}

fn waiting(spec: &ExposedPortSpec, why: &str) -> Cause {
    Cause::new(Reason::WaitingForSandbox, format!("Waiting for Sandbox {:?}, which {why}", spec.sandbox_ref.name))
}
