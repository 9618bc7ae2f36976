//! A batch that is being deleted. It deletes its Sandboxes itself, so it goes only once nothing of it is left at Lizard.

use kube::api::ObjectMeta;
use lizard_crds::{
    Reason,
    batch::ItemAttempt,
    names::{FINALIZER, phase},
};
use lizard_daemon::time::Moment;

use super::writes::{adjust, doomed};
use crate::{
    kinds::{
        batch::{Action, Observed, Plan, memory::CACHE_PATIENCE},
        common::PlanExt,
    },
    object::{Cause, OnFailure, Status},
    ownership::item::ItemTerm,
};

pub fn plan(observed: &Observed) -> Plan {
    let object = observed.object;
    if let Some(plan) = Plan::let_go(object, None, "the sandboxes of its items") {
        return plan;
    }
    let waiting = Plan::terminating(object, Cause::new(Reason::Deleting, "Deleting the Sandboxes of its items"));
    let on_failure = match &waiting.verdict {
        Some(_) if object.status.phase() != Some(phase::TERMINATING) => return waiting,
        Some(verdict) => OnFailure::Report(verdict.fields.clone()),
        None => OnFailure::Retry,
    };
    let cached = observed.items(ItemTerm::All);
    let delete = doomed(observed, cached.iter().map(|sandbox| &**sandbox));
    if let Some(plan) = adjust(observed, Vec::new(), delete, on_failure.clone()) {
        return plan;
    }
    if !cached.iter().all(|sandbox| sandbox.is_released()) {
        return waiting;
    }
    let is_left = |sandbox: &ObjectMeta| {
        let is_held = sandbox.finalizers.iter().flatten().any(|finalizer| finalizer == FINALIZER);
        ItemAttempt::of(sandbox).is_some_and(|item| item.run == observed.run())
            && (is_held || sandbox.deletion_timestamp.is_none())
    };
    match &observed.notes.listed {
        None => Plan::act(Action::List, on_failure),
        Some(listed) if listed.iter().any(is_left) => waiting.until(observed.occasion.now.plus(CACHE_PATIENCE)),
        Some(_) => Plan::release(object),
    }
}
