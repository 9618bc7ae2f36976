//! The decisions about deleting snapshots: an object's own, and the twins that its unanswered creates have made.

use lizard_client::Snapshot;
use lizard_crds::{DeletionPolicy, Reason, names::phase};

use super::{
    Action, Observed, Plan,
    binding::{bind, found},
};
use crate::{
    kinds::common::PlanExt,
    object::{Cause, OnFailure, Status},
    ownership::snapshot::{Intent, Record},
    remote::{Inquiry, Sighting},
};

pub fn plan(observed: &Observed) -> Plan {
    let Observed { object, record, .. } = observed;
    let barrier = if let Record::Barred(barrier) = record { Some(barrier) } else { None };
    let name = record
        .remote_name(object, observed.settings)
        .map_or("its snapshot".into(), |name| format!("the snapshot {name}"));
    if let Some(plan) = Plan::let_go(object, barrier, &name) {
        return plan;
    }
    let Some(intent) = record.intent() else { return Plan::release(object) };
    // Without the spec there is no telling whether the data is to be retained.
    let is_retained = match &object.spec {
        Ok(spec) => spec.deletion_policy == Some(DeletionPolicy::Retain) && !matches!(record, Record::Over { .. }),
        Err(cause) => return Plan::stall(object, cause.clone()),
    };
    if is_retained
        && matches!(record, Record::Creating(_))
        && let Some(found) = found(observed)
    {
        return bind(observed, intent, &found.id);
    }

    let to_delete = if is_retained { None } else { observed.bound.as_ref() };
    let Some((inquiry, ask)) = leftovers(observed, intent, to_delete) else {
        return match record.id() {
            Some(_) if is_retained => Plan::release(object)
                .noting(Reason::Retained, format!("Left {name} at Lizard, where it goes on billing")),
            Some(_) => Plan::release(object).noting(Reason::Deleted, format!("Deleted {name}")),
            None => Plan::release(object),
        };
    };
    let cause =
        Cause::new(Reason::Deleting, "Waiting for proof that the snapshot is gone, and that no create is under way");
    let on_failure = match record {
        Record::Over { .. } => OnFailure::Retry,
        _ => OnFailure::Report(object.status.clone().in_phase(phase::TERMINATING)),
    };
    with_fresh_object(Plan::follow(inquiry, ask, on_failure, Plan::terminating(object, cause)))
}

/// Has a deletion wait for a fresh read of the object. The cache may not have heard of `Retain`, or of a binding, yet.
pub(super) fn with_fresh_object(mut plan: Plan) -> Plan {
    if let Some(attempt) = &mut plan.attempt {
        attempt.needs_fresh_object = matches!(attempt.action, Action::Delete(_));
    }
    plan
}

/// The next step towards leaving neither `bound` nor a twin, or `None` once that is sure.
pub(super) fn leftovers(
    observed: &Observed,
    intent: &Intent,
    bound: Option<&Sighting<Snapshot>>,
) -> Option<(Inquiry, Action)> {
    if let Some(step) = removal(observed, bound.into_iter().chain(&observed.others)) {
        return Some(step);
    }
    let seen = observed.others.len() + observed.bound.iter().len();
    Some((observed.open_create(intent).search_for_leftovers(seen)?, Action::Look))
}

/// The next step towards deleting `snapshots`.
pub(super) fn removal<'a>(
    observed: &Observed,
    snapshots: impl IntoIterator<Item = &'a Sighting<Snapshot>>,
) -> Option<(Inquiry, Action)> {
    let (inquiry, snapshot) = Sighting::next_removal(snapshots, observed.occasion.now)?;
    // Until Lizard has given its name, the id may be any snapshot's.
    let ask = if snapshot.last.is_some() { Action::Delete } else { Action::Get };
    Some((inquiry, ask(snapshot.id.clone())))
}
