//! A finished Sandbox: it stays finished until the user asks for more, gives up its finalizer, and goes when its `ttlAfterFinished` is over.

use lizard_crds::{Reason, Sandbox, SandboxStatus, names::condition, naming::fit};
use lizard_daemon::time::Moment;
use lizard_guest::WorkStep;

use super::{cleanup, next_intent, outcome::TO_RUN_AGAIN, replacement, restore::rebuild, restored_secrets, step::Step};
use crate::{
    kinds::{
        common::PlanExt,
        sandbox::{Action, Observed, Plan},
    },
    object::{Cause, Object, OnFailure, Status},
    ownership::sandbox::{Ending, Intent, Outcome},
};

const TTL_IGNORED: &str = "ttlAfterFinished is not honoured, since Argo CD or Flux would create this object again, \
                           and with it a new sandbox. Remove it from Git instead";

pub fn plan(observed: &Observed, intent: Option<&Intent>, outcome: &Outcome) -> Plan {
    let object = observed.object;
    let stored = Intent::read(object).ok().flatten();
    let last = stored.clone().filter(|intent| intent.attempts > 0).unwrap_or_else(|| rebuild(observed, String::new()));
    let last = last.with_successor(None);
    // Once the finalizer has gone nothing is searched for, but a twin that shows up is still deleted.
    let left = match intent {
        Some(intent) if object.has_finalizer() => cleanup::of_both_starts(observed, intent),
        _ => cleanup::of(observed, &observed.others),
    };
    // Until the next start shows, the status stays as it is: this end is not the result of the new spec.
    if object.replacement_asked_for(&last).is_some() && !object.is_deleting() {
        return left
            .map_or_else(|| replacement::vacate(observed, &next_intent::intent_for_restart(&last)), Step::quietly);
    }

    let ttl = object.spec.as_ref().ok().and_then(|spec| spec.ttl_after_finished);
    let is_ttl_ignored = ttl.is_some() && object.is_tracked_by_gitops();
    let is_restored = intent.is_some_and(|intent| !intent.is_for(object));
    let restored_id = if is_restored { outcome.sandbox_id.as_deref() } else { None };
    let report = report(object, outcome, is_ttl_ignored).with_fields(|fields| {
        if let Some(name) = restored_id.and_then(|id| restored_secrets::output_name(observed, id)) {
            fields.output_secret_name = Some(name);
        }
    });
    if observed.is_news(&report) {
        return if is_ttl_ignored { report.noting(Reason::TTLIgnored, TTL_IGNORED) } else { report };
    }

    if let Some(step) = left.or_else(|| cleanup::of_copy(observed)) {
        return step.quietly();
    }
    // Without the outcome on record, a restore would start it again. Another cluster's intent is left as it is.
    let is_foreign = intent.is_none() && stored.is_some_and(|intent| intent.attempts > 0);
    if is_foreign {
        if object.has_finalizer() {
            return Plan::release(object);
        }
    } else if object.has_finalizer() || last.detail.outcome.is_none() {
        let mut closed = last;
        closed.detail.outcome = Some(outcome.clone());
        return Plan::record(closed.released());
    }

    if let Some(plan) = restored_id.and_then(|id| restored_secrets::adopt(observed, id)) {
        return plan;
    }
    if is_ttl_ignored || observed.notes.has_deleted_object {
        return Plan::rest();
    }
    match ttl.map(|ttl| outcome.completion_time.plus(ttl.signed())) {
        Some(due) if observed.occasion.now >= due => Plan::act(Action::DeleteObject, OnFailure::Retry),
        due => Plan::rest().until(due),
    }
}

/// The status as it is, or as the intent records it if a restore has lost it.
fn report(object: &Object<Sandbox>, outcome: &Outcome, is_ttl_ignored: bool) -> Plan {
    let step = outcome.step.as_deref().and_then(WorkStep::read);
    let (state, phase, reason) = outcome.result.shown(step, outcome.timed_out, outcome.exit_code.map(i32::from));
    let recorded = match outcome.result {
        Ending::Succeeded => "succeeded",
        Ending::Failed => "failed",
        Ending::Expired => "expired",
        Ending::Lost => "been lost",
        Ending::OverBudget => "been deleted for a budget",
    };
    let suffix = format!(". {TTL_IGNORED}");
    let mut message = object.cause(condition::FINISHED).map_or_else(
        || format!("The sandbox had {recorded} before this object was restored. {TO_RUN_AGAIN}"),
        |cause| cause.message.trim_end_matches(&suffix).to_owned(),
    );
    // It is in the status so that its Event is published once, and not after every restart.
    if is_ttl_ignored {
        message += &suffix;
    }
    let fields = SandboxStatus {
        sandbox_id: outcome.sandbox_id.clone(),
        start_time: outcome.start_time,
        completion_time: Some(outcome.completion_time),
        region: outcome.region.as_deref().map(|region| fit(region, 255)),
        step: step.map(|step| step.to_string()),
        exit_code: outcome.exit_code.map(i32::from),
        ..outcome.results.as_deref().cloned().unwrap_or_default().write_to(object.status.clone())
    };
    Plan::report(state, Cause::new(reason, message), fields.in_phase(phase))
}
