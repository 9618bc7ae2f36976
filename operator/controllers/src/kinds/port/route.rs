//! The decisions about a port's route, which come before those about Lizard's URL. Nothing here does I/O.
//!
//! The route's token belongs to the object, and so exists whatever its sandbox does. The router cannot read Secrets: it
//! goes by the token's hash and the access in the status, which only the operator writes.

use lizard_crds::{
    ExposedPort, ExposedPortSpec, ExposedPortStatus, Reason, RouteAccess,
    names::{ROTATE_ANNOTATION, condition, phase},
    naming::fit,
};

use super::{Action, Observed, Plan, RouteFacts, RouteSecret, SecretState};
use crate::{
    kinds::common::PlanExt,
    object::{Cause, Object, OnFailure, State, Status},
};

/// Whether the last status was Ready, or would have been but for its route.
pub fn was_served(object: &Object<ExposedPort>) -> bool {
    let stall = object.cause(condition::STALLED);
    object.status.summary.holding(condition::READY).is_some()
        || stall.is_some_and(|cause| matches!(cause.reason, Reason::NoRouter | Reason::NotAllowed))
}

/// `publish` is the plan for Lizard's URL.
pub fn plan(observed: &Observed, spec: &ExposedPortSpec, publish: Plan) -> Plan {
    let Observed { object, route: facts, .. } = observed;
    let (status, name) = (&object.status, object.secret_name(spec));
    // Closing a route to the public waits for neither the Secret nor Lizard.
    if let (Some(RouteAccess::Public), Some(cause)) = (status.route_access, &facts.obstacle) {
        let fields = ExposedPortStatus { route_access: Some(RouteAccess::Token), ..status.clone() };
        return Plan::report(State::Stalled, cause.clone(), fields);
    }
    let unchanged = status.clone().in_phase(status.phase().unwrap_or(phase::PENDING));
    let rotate = object.annotation(ROTATE_ANNOTATION).map(str::trim).filter(|value| !value.is_empty());
    let rotate = rotate.map(|value| fit(value, 255));

    let action = match (&observed.secret, &facts.url, &facts.secret) {
        (None, None, _) if status.route_url.is_none() => return stall_for(facts, publish),
        (None, ..) => {
            let on_failure = if was_served(object) { OnFailure::Retry } else { OnFailure::Report(unchanged) };
            return Plan::act(Action::ReadSecret(name), on_failure);
        }
        (Some(SecretState::Foreign), Some(_), _) => return secret_conflict(&name),
        (Some(SecretState::Foreign), None, _) | (_, None, RouteSecret::Missing) => return stall_for(facts, publish),
        (_, None, _) => Action::RemoveRoute(name),
        (_, Some(url), RouteSecret::Intact { url: written, token_sha256, rotate: answered })
            if rotate.is_none() || rotate == *answered =>
        {
            if written.as_ref() == Some(url) {
                let is_public = spec.route.as_ref().is_some_and(|route| route.is_public()) && facts.obstacle.is_none();
                return stall_for(facts, publish).with_fields(|fields| {
                    fields.route_url = Some(url.clone());
                    fields.route_access = Some(if is_public { RouteAccess::Public } else { RouteAccess::Token });
                    fields.route_token_sha256 = Some(token_sha256.clone());
                    fields.observed_rotate.clone_from(answered);
                    fields.secret_name = Some(name.clone());
                });
            }
            Action::WriteRoute { secret: name, url: url.clone(), keeps_token: true, rotate: answered.clone() }
        }
        (_, Some(url), _) => Action::WriteRoute { secret: name, url: url.clone(), keeps_token: false, rotate },
    };
    Plan::act(action, OnFailure::Report(unchanged))
}

/// The route's obstacle takes the place of `Ready`. Lizard's URL works all the same.
fn stall_for(facts: &RouteFacts, mut plan: Plan) -> Plan {
    if let (Some(verdict), Some(cause)) = (&mut plan.verdict, &facts.obstacle)
        && verdict.state == State::Ready
    {
        (verdict.state, verdict.cause) = (State::Stalled, cause.clone());
    }
    plan
}

pub fn secret_conflict(name: &str) -> Plan {
    let message =
        format!("Secret {name:?} exists and is not this ExposedPort's: apply this again with another secretName");
    Plan::pending(State::Stalled, Cause::new(Reason::SecretConflict, message))
}
