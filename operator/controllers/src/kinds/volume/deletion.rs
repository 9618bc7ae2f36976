//! The decisions about a Volume that is being deleted. It destroys data, so every doubt ends in keeping it.

use lizard_client as lizard;
use lizard_crds::{Reason, names::phase};

use super::{
    Action, Observed, Plan,
    binding::{bind, region_obstacle},
};
use crate::{
    kinds::common::PlanExt,
    object::{Cause, OnFailure, Status},
    ownership::volume::Record,
    remote::{Existence, Inquiry, Sighting},
};

pub fn plan(observed: &Observed) -> Plan {
    let Observed { object, record, name, .. } = observed;
    let barrier = if let Record::Barred(barrier) = record { Some(barrier) } else { None };
    if let Some(plan) = Plan::let_go(object, barrier, object.status.name.as_ref().unwrap_or(name)) {
        return plan;
    }
    if matches!(record, Record::Unbound | Record::Lost(_)) {
        return Plan::release(object);
    }
    // Without the spec there is no telling whether the data is to be retained.
    let spec = match &object.spec {
        Ok(spec) => spec,
        Err(cause) => return Plan::stall(object, cause.clone()),
    };

    let is_foreign = observed.bound.is_none() && region_obstacle(observed, spec).is_some();
    let is_retained = is_foreign || spec.is_retained() || observed.is_inherited();
    let holder = if is_retained { None } else { observed.holder.as_ref() };
    if let Some(user) = observed.user.as_ref().or(holder) {
        let message = format!("Waiting for {user:?}, which has the volume: delete that Sandbox");
        return Plan::terminating(object, Cause::new(Reason::VolumeInUse, message));
    }
    if is_retained {
        let message = format!("The volume {name} stays at Lizard, and goes on billing");
        return Plan::release(object).noting(Reason::Retained, message);
    }
    destroy(observed)
        .unwrap_or_else(|| Plan::release(object).noting(Reason::Deleted, format!("Deleted the volume {name}")))
}

/// `None` once nothing is left.
fn destroy(observed: &Observed) -> Option<Plan> {
    let Observed { record, bound, namesake, .. } = observed;
    // What was last seen before the create was sent may be an earlier volume of that name, and not its result.
    if let (Record::Creating(intent), Some(found)) = (record, namesake)
        && found.existence == Existence::Present
        && found.heard_at.max(observed.search.at) >= Some(intent.attempted_at)
    {
        return Some(bind(observed, intent, &found.id));
    }
    if let Some(plan) = bound.as_ref().and_then(|bound| remove(observed, bound)) {
        return Some(plan);
    }
    // A create that got no answer may still land, and make the volume again.
    let intent = record.intent().filter(|intent| intent.attempts > u32::from(bound.is_some()))?;
    if observed.object.existing_name().is_some() {
        return None;
    }
    if let Some(plan) = namesake.as_ref().and_then(|late| remove(observed, late)) {
        return Some(plan);
    }
    let inquiry = observed.open_create(intent).search_for_leftovers(bound.iter().len())?;
    Some(terminate(observed, inquiry, Action::Look))
}

fn remove(observed: &Observed, volume: &Sighting<lizard::Volume>) -> Option<Plan> {
    // Until Lizard has given its name, the id may be any volume's.
    let ask = if volume.last.is_some() { Action::Delete } else { Action::Get };
    let mut plan = terminate(observed, volume.removal(observed.now)?, ask(volume.id.clone()));
    if let Some(attempt) = &mut plan.attempt {
        // The cache may not have heard of `Retain` yet.
        attempt.needs_fresh_object = true;
    }
    Some(plan)
}

fn terminate(observed: &Observed, inquiry: Inquiry, ask: Action) -> Plan {
    let cause =
        Cause::new(Reason::Deleting, "Waiting for proof that the volume is gone, and that no create is under way");
    let on_failure = OnFailure::Report(observed.object.status.clone().in_phase(phase::TERMINATING));
    Plan::follow(inquiry, ask, on_failure, Plan::terminating(observed.object, cause))
}
